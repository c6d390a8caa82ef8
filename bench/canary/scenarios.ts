import type { Scenario, Target } from "./simulation.ts";

const RARELY_ROLLED_BACK: Target = { metric: "rolledBack", maxValue: 1 };
const RARELY_PROMOTED: Target = { metric: "promoted", maxValue: 1 };
const FAST_PROMOTION: Target[] = [RARELY_ROLLED_BACK, { metric: "median", maxValue: 4000 }];
const FAST_ROLLBACK: Target[] = [RARELY_PROMOTED, { metric: "median", maxValue: 500 }];
const IMMEDIATE_ROLLBACK: Target[] = [RARELY_PROMOTED, { metric: "max", maxValue: 30 }];

function buildErrorRates(stablePercent: number, canaryPercent: number): Pick<Scenario, "errorRates"> {
  return { errorRates: { stable: stablePercent / 100, canary: canaryPercent / 100 } };
}

export const SCENARIOS: Scenario[] = [
  { title: "Equal at 1%", ...buildErrorRates(1, 1), steps: [50], targets: FAST_PROMOTION },
  { title: "Equal at 1%", ...buildErrorRates(1, 1), steps: [5], targets: FAST_PROMOTION },
  { title: "Equal at 2%, two steps", ...buildErrorRates(2, 2), steps: [25, 50], targets: [RARELY_ROLLED_BACK] },
  {
    title: "Equal at 2%, correlated turns",
    ...buildErrorRates(2, 2),
    hasTurns: true,
    steps: [50],
    targets: [RARELY_ROLLED_BACK],
  },
  {
    title: "Equal at 2%, skewed tenants",
    ...buildErrorRates(2, 2),
    hasSkewedTenants: true,
    steps: [50],
    targets: [RARELY_ROLLED_BACK],
  },
  {
    title: "Equal at 1%, a saboteur",
    ...buildErrorRates(1, 1),
    hasAdversarialTenant: true,
    steps: [50],
    targets: FAST_PROMOTION,
  },
  {
    title: "Both arms at 30%",
    ...buildErrorRates(30, 30),
    steps: [50],
    maxConversations: 1000,
    targets: [RARELY_ROLLED_BACK],
  },
  {
    title: "No faults, a cold cache",
    ...buildErrorRates(0, 0),
    speed: { slowdown: 1, isCold: true },
    steps: [50],
    targets: [RARELY_ROLLED_BACK],
  },
  { title: "2% to 8%", ...buildErrorRates(2, 8), steps: [50], targets: FAST_ROLLBACK },
  { title: "2% to 8%", ...buildErrorRates(2, 8), steps: [5], targets: FAST_ROLLBACK },
  {
    title: "2% to 8%, correlated turns",
    ...buildErrorRates(2, 8),
    hasTurns: true,
    steps: [50],
    targets: FAST_ROLLBACK,
  },
  {
    title: "2% to 8%, skewed tenants",
    ...buildErrorRates(2, 8),
    hasSkewedTenants: true,
    steps: [50],
    targets: [RARELY_PROMOTED],
  },
  {
    title: "2% to 8%, a masking tenant",
    ...buildErrorRates(2, 8),
    hasMaskingTenant: true,
    steps: [50],
    maxConversations: 2000,
    targets: [RARELY_PROMOTED],
  },
  {
    title: "2% to 100%, skewed tenants",
    ...buildErrorRates(2, 100),
    hasSkewedTenants: true,
    steps: [50],
    targets: [RARELY_PROMOTED],
  },
  { title: "2% to 100%", ...buildErrorRates(2, 100), steps: [50], targets: IMMEDIATE_ROLLBACK },
  { title: "2% to 100%", ...buildErrorRates(2, 100), steps: [5], targets: IMMEDIATE_ROLLBACK },
  {
    title: "No faults, 4 times slower",
    ...buildErrorRates(0, 0),
    speed: { slowdown: 4, isCold: false },
    steps: [50],
    targets: [RARELY_PROMOTED],
  },
];
