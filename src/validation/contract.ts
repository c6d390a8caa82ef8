import { type Conversation, getAllTools, type ResponseFormat, type Tool } from "../core/conversation.ts";
import { createBadRequestError } from "../core/errors.ts";
import { parseLark } from "./grammar/lark-parser.ts";
import { assertSchemaSupported } from "./schema-support.ts";
import { StepBudget, UndecidableError } from "./step-budget.ts";

const MAX_CHECK_STEPS = 1_000_000;
const MAX_VALIDATION_STEPS = 3_000_000;

export type ToolContract = Pick<Tool, "parameters" | "larkGrammar">;

/** What a request's output must satisfy to succeed. It holds nothing compiled, which a long stream would retain. */
export interface OutputContract {
  /** The strict tools and those with a grammar, by name. */
  tools: ReadonlyMap<string, ToolContract>;
  format: ResponseFormat | undefined;
  /** Shared by all `n` choices. */
  budget: StepBudget;
}

/**
 * Returns undefined if the request has no constraint to enforce. Throws a 400 for a schema or grammar that cannot be
 * validated.
 */
export function buildContract(
  request: Pick<Conversation, "tools" | "messages" | "toolChoice" | "format">,
): OutputContract | undefined {
  const { mode } = request.toolChoice;
  const tools =
    mode === "none" ? [] : getAllTools(request).filter((tool) => tool.strict || tool.larkGrammar !== undefined);
  const isOptedOut = request.format?.type === "json_schema" && request.format.strict === false;
  // A forced call takes precedence over the format.
  const format = isOptedOut || mode === "required" || mode === "named" ? undefined : request.format;
  if (tools.length === 0 && !format) return undefined;

  const budget = new StepBudget(MAX_CHECK_STEPS);
  const patterns = new Set<string>();
  if (format?.type === "json_schema")
    rejectIfUndecidable("response_format", "The response schema", () =>
      assertSchemaSupported(format.schema, budget, patterns),
    );
  for (const { name, parameters = {}, larkGrammar } of tools) {
    if (larkGrammar === undefined)
      rejectIfUndecidable("tools", `The schema of "${name}"`, () =>
        assertSchemaSupported(parameters, budget, patterns),
      );
    else rejectIfUndecidable("tools", `The grammar of "${name}"`, () => parseLark(larkGrammar, budget));
  }
  return {
    tools: new Map(tools.map(({ name, parameters, larkGrammar }) => [name, { parameters, larkGrammar }])),
    format,
    budget: new StepBudget(MAX_VALIDATION_STEPS),
  };
}

function rejectIfUndecidable(param: string, subject: string, check: () => void): void {
  try {
    check();
  } catch (error) {
    throw error instanceof UndecidableError
      ? createBadRequestError(param, `${subject} cannot be validated: ${error.message}.`)
      : error;
  }
}
