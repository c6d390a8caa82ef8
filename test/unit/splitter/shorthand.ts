import { dsmlDialect } from "../../../src/families/deepseek/dialect.ts";
import { xtmlDialect } from "../../../src/families/kimi-k3/dialect.ts";
import { type SplitterSetup, splitOutput } from "../../support/splitter/split.ts";

/** `§` is DeepSeek's DSML token and `∎` its end of turn. */
export const expandDsml = (text: string) => text.replaceAll("§", "｜DSML｜").replaceAll("∎", "<｜end▁of▁sentence｜>");

/** `«x»` opens a K3 element, `«/x»` closes one, and `∎` is the end of turn. */
export const expandXtml = (text: string) =>
  text
    .replaceAll("«/", "<|close|>")
    .replaceAll("«", "<|open|>")
    .replaceAll("»", "<|sep|>")
    .replaceAll("∎", "<|end_of_msg|>");

export const splitDsml = (text: string, setup?: SplitterSetup) => splitOutput(dsmlDialect, expandDsml(text), setup);
export const splitXtml = (text: string, setup?: SplitterSetup) => splitOutput(xtmlDialect, expandXtml(text), setup);

export const buildInvoke = (body = "", name = "f") => `<§invoke name="${name}">\n${body}\n</§invoke>`;
export const buildParameter = (key: string, value: string, isString = true) =>
  `<§parameter name="${key}" string="${isString}">${value}</§parameter>`;
export const wrapInvokes = (body: string) => `<§tool_calls>\n${body}\n</§tool_calls>`;

export const buildCall = (body = "", name = "f") => `«call tool="${name}" index="1"»${body}«/call»`;
export const buildArgument = (key: string, value: string, type = "string") =>
  `«argument key="${key}" type="${type}"»${value}«/argument»`;
export const wrapCalls = (body: string) => `«tools»${body}«/tools»`;

export const THINKING = { thinking: true };
export const TRUNCATED = { finish: "length" } as const;

/** Builds the expected result of `splitOutput`. Omitted fields are empty. */
export const buildResult = ({ reasoning = "", content = "", calls = [] as string[][], finish = "" }) => ({
  reasoning,
  content,
  calls,
  finish: finish || (calls.length > 0 ? "tool_calls" : "stop"),
});

export const ONE_CALL = [["f", "{}"]];
