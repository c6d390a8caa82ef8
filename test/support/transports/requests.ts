export const buildFunctionTool = (name: string, strict?: boolean) => ({
  type: "function",
  function: {
    name,
    strict,
    parameters: {
      type: "object",
      properties: { city: { type: "string" } },
      required: ["city"],
      additionalProperties: false,
    },
  },
});

/** Its keys are not in alphabetical order, so that tests detect a router that sorts them. */
export const ANSWER_SCHEMA = {
  type: "object",
  properties: { why: { type: "string" }, answer: { type: "integer" } },
  required: ["why", "answer"],
  additionalProperties: false,
};

export const ANSWER_FORMAT = {
  response_format: { type: "json_schema", json_schema: { name: "response", schema: ANSWER_SCHEMA } },
};
export const VALID_ANSWER = '{"why":"Because.","answer":1}';
export const WEATHER_CALL = { name: "weather", arguments: '{"city":"Oslo"}' };
export const buildUserRequest = (content: string | object[]) => ({ messages: [{ role: "user", content }] });
