import { expect, it } from "vitest";
import { buildChatUserMessage, renderTemplatePrompt } from "../../support/templates/harness.ts";

const VALUE_JSON = `{"b": 1.0, "10": 1e-7, "2": 123456789012345678901234567890, "é": [null, true, "it's"], "e": {}}`;
const BODY = `{"model": "m", "messages": [{"role": "user", "content": "Hi"}], "chat_template_kwargs": {"x": ${VALUE_JSON}}}`;
const LARGE_INTEGER = "123456789012345678901234567890";

it.each([
  ["{{ x | tojson }}", `{"b": 1.0, "10": 1e-07, "2": ${LARGE_INTEGER}, "é": [null, true, "it's"], "e": {}}`],
  ["{{ x }}", `{'b': 1.0, '10': 1e-07, '2': ${LARGE_INTEGER}, 'é': [None, True, "it's"], 'e': {}}`],
  [
    "{{ x | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}",
    `{"10":1e-07,"2":${LARGE_INTEGER},"b":1.0,"e":{},"\\u00e9":[null,true,"it's"]}`,
  ],
  ["{{ {'a': [1, x.e]} | tojson(indent=1) }}", '{\n "a": [\n  1,\n  {}\n ]\n}'],
  ["{% for k, v in x.items() %}{{ k }},{% endfor %}", "b,10,2,é,e,"],
  ["{{ none }} {{ 1 == 1 }} {{ missing }}|{{ 4 / 2 }} {{ -7 % 3 }} {{ x.b + 1 }}", "None True |2.0 2 2.0"],
  [String.raw`{{ '\n a \n'.strip('\n') }}|{{ '🙂ab'[1:] }}{{ '🙂' | length }}{{ [1, 2][::-1] }}`, " a |ab1[2, 1]"],
  ["{% for n in [1, 2] %}{{ seen }}{% set seen = n %}a{% continue %}b{% endfor %}", "aa"],
  ["{% macro m(a, b='B') %}{{ a }}{{ b }}{% endmacro %}{{ m(1) }}{{ m(b=2, a=3) }}", "1B32"],
  ["  {% if true %}\r\n{% generation %}a{% endgeneration %}\r\n  {% endif %}\r\nb\r\n", "ab"],
  ["{{ x.constructor }}{{ x['__proto__'] }}{{ 'toString' in x }}", "False"],
])("renders %j as Python does", (jinja, expected) => {
  expect(renderTemplatePrompt(jinja, BODY, { templateKwargs: ["x"] }).text).toBe(expected);
});

it("strftime_now formats the current date", () => {
  expect(renderTemplatePrompt("{{ strftime_now('%Y-%m-%d, %d %b') }}").text).toMatch(
    /^20\d\d-\d\d-(\d\d), \1 [A-Z][a-z]{2}$/,
  );
});

it.each([
  "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
  "{% set n = namespace(s='ab') %}{% for _ in range(60) %}{% set n.s = n.s + n.s %}{% endfor %}",
  "{% set n = namespace(s=[1]) %}{% for _ in range(60) %}{% set n.s = n.s + n.s %}{% endfor %}",
  "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
])("aborts the unbounded template %j", (unboundedTemplate) => {
  const jinja = `{% if messages[0].content == 'Run.' %}${unboundedTemplate}{% endif %}`;
  expect(() => renderTemplatePrompt(jinja, { messages: [buildChatUserMessage("Run.")] })).toThrow(/cannot render/);
});
