/**
 * An e-process: a nonnegative supermartingale under its null hypothesis. By Ville's inequality it ever reaches N with
 * probability at most 1/N, however often it is read. See docs/rollouts.md.
 */
export interface EProcess {
  updateCount: number;
  /** One value for each lambda (bet size). The e-value is their mean. */
  wealth: number[];
  /** For each tenant group, `wealth` as it would be without that group's samples. */
  leaveOneOutWealth: number[][];
}

/** The other 0.2 is added over time, so that the e-process can still detect a late regression. */
const INITIAL_WEALTH = 0.8;
/** After this many updates, half of the remaining wealth has been added. */
const DEPOSIT_HALF_LIFE = 100;
/** Keeps wealth finite, as JSON requires. */
const MAX_WEALTH = 1e12;
const NO_GROUP = -1;

export function createEProcess(lambdaCount: number): EProcess {
  return { updateCount: 0, wealth: Array<number>(lambdaCount).fill(INITIAL_WEALTH), leaveOneOutWealth: [] };
}

/** Multiplies each lambda's wealth. With `group`, it also updates the leave-one-out wealth of the other groups. */
export function updateEProcess(eProcess: EProcess, multipliers: readonly number[], group = NO_GROUP): void {
  const { wealth, leaveOneOutWealth } = eProcess;
  while (leaveOneOutWealth.length <= group) leaveOneOutWealth.push([...wealth]);
  const age = DEPOSIT_HALF_LIFE + eProcess.updateCount++;
  const deposit = ((1 - INITIAL_WEALTH) * DEPOSIT_HALF_LIFE) / (age * (age + 1));
  updateWealth(wealth, multipliers, deposit);
  for (let otherGroup = 0; otherGroup < leaveOneOutWealth.length; otherGroup++) {
    if (otherGroup !== group) updateWealth(leaveOneOutWealth[otherGroup] as number[], multipliers, deposit);
  }
}

/** The e-process as it would be without the traffic of `group`. */
export function omitGroup({ updateCount, wealth, leaveOneOutWealth }: EProcess, group: number): EProcess {
  return { updateCount, wealth: leaveOneOutWealth[group] ?? wealth, leaveOneOutWealth: [] };
}

export function getEValue(eProcess: EProcess): number {
  return computeMean(eProcess.wealth);
}

/** The e-value without the group that contributed most. */
export function getMinLeaveOneOutEValue(eProcess: EProcess): number {
  return eProcess.leaveOneOutWealth.reduce((minimum, wealth) => Math.min(minimum, computeMean(wealth)), MAX_WEALTH);
}

function updateWealth(wealth: number[], multipliers: readonly number[], deposit: number): void {
  for (let index = 0; index < wealth.length; index++) {
    const updated = ((wealth[index] as number) + deposit) * (multipliers[index] as number);
    wealth[index] = Math.min(updated, MAX_WEALTH);
  }
}

function computeMean(values: number[]): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum / values.length;
}
