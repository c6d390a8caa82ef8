import { parseCustomInput } from "../core/custom-tool.ts";
import { GatewayError } from "../core/errors.ts";
import type { Event } from "../core/events.ts";
import { isJsonObject, type JsonObject } from "../core/json/value.ts";
import { TextBuffer } from "../core/text-buffer.ts";
import type { OutputContract, ToolContract } from "./contract.ts";
import { parseLark } from "./grammar/lark-parser.ts";
import { Matcher } from "./grammar/matcher.ts";
import { isPatchGrammar, normalizePatch } from "./grammar/patch.ts";
import { type OutputError, parsePlainJson } from "./output-validator.ts";
import { SchemaValidator } from "./schema-validator.ts";
import { UndecidableError } from "./step-budget.ts";

const STEPS_PER_JSON_CHARACTER = 0.25;
const MAX_PATH_LENGTH = 200;
const ANY_OBJECT: JsonObject = { type: "object" };

export interface ContractFailure {
  error: GatewayError;
  /** Undefined if validity could not be decided, which is not an error of the model. */
  outputError: OutputError | undefined;
}

/** Validates one choice's events against the request's contract. */
export class ContractValidator {
  readonly #contract: OutputContract;
  /** The answer so far. Undefined without a format, and once a call has replaced the answer. */
  #answer: TextBuffer | undefined;
  #openCall: { name: string; tool: ToolContract; text: TextBuffer } | undefined;

  constructor(contract: OutputContract) {
    this.#contract = contract;
    this.#answer = contract.format && new TextBuffer();
  }

  /**
   * Call it before `event` is delivered. Any event but `arguments` tells the client that the open call is complete, so
   * on a failure neither it nor any later one may be delivered.
   */
  processEvent(event: Event): ContractFailure | undefined {
    if (event.type === "arguments") {
      this.#openCall?.text.append(event.text);
      return undefined;
    }
    if (event.type === "finish" && event.reason === "length") return undefined;
    const failure = this.#closeCall();
    if (failure) return failure;
    if (event.type === "content") this.#answer?.append(event.text);
    else if (event.type === "call") {
      const tool = this.#contract.tools.get(event.name);
      this.#openCall = tool && { name: event.name, tool, text: new TextBuffer() };
      this.#answer = undefined;
    } else if (event.type === "finish" && event.stopString === undefined) return this.#validateAnswer();
    return undefined;
  }

  #closeCall(): ContractFailure | undefined {
    if (!this.#openCall) return undefined;
    const { name, tool, text } = this.#openCall;
    this.#openCall = undefined;
    return runValidation(`The model's call to "${name}"`, "invalid-arguments", () =>
      tool.larkGrammar === undefined
        ? this.#describeJsonProblem(text.toString() || "{}", tool.parameters ?? ANY_OBJECT, true)
        : this.#describeGrammarProblem(text.toString(), tool.larkGrammar),
    );
  }

  #validateAnswer(): ContractFailure | undefined {
    const { format } = this.#contract;
    const text = this.#answer?.toString();
    if (text === undefined) return undefined;
    const schema = format?.type === "json_schema" ? format.schema : ANY_OBJECT;
    return runValidation("The model's answer", "missed-format", () => this.#describeJsonProblem(text, schema, false));
  }

  #describeJsonProblem(text: string, schema: JsonObject, requiresObject: boolean): string | undefined {
    const { budget } = this.#contract;
    budget.spend(text.length * STEPS_PER_JSON_CHARACTER);
    const value = parsePlainJson(text);
    if (value === undefined) return "is not valid JSON";
    if (requiresObject && !isJsonObject(value)) return "is not a JSON object";
    const violation = new SchemaValidator(schema, budget).findViolation(value);
    if (!violation) return undefined;
    const path = `/${violation.path.join("/")}`.slice(0, MAX_PATH_LENGTH).toWellFormed();
    if (violation.keyword === "false") return `has a value at "${path}", where its schema allows none`;
    return `violates its schema's \`${violation.keyword}\` at "${path}"`;
  }

  #describeGrammarProblem(text: string, grammar: string): string | undefined {
    const { budget } = this.#contract;
    budget.spend(text.length * STEPS_PER_JSON_CHARACTER);
    const matcher = new Matcher(parseLark(grammar, budget), "full", budget);
    const input = parseCustomInput(text);
    const isMatch = matcher.test(input) || (isPatchGrammar(grammar) && matcher.test(normalizePatch(input)));
    return isMatch ? undefined : "does not match the tool's Lark grammar";
  }
}

function runValidation(
  subject: string,
  outputError: OutputError,
  describeViolation: () => string | undefined,
): ContractFailure | undefined {
  try {
    const violation = describeViolation();
    return violation
      ? { error: new GatewayError("invalid-output", `${subject} ${violation}.`), outputError }
      : undefined;
  } catch (error) {
    if (!(error instanceof UndecidableError)) throw error;
    const message = `${subject} could not be validated: ${error.message}. Simplify the schema or grammar, or reduce \`n\`.`;
    return { error: new GatewayError("invalid-output", message, { shouldRetry: false }), outputError: undefined };
  }
}
