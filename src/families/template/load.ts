import QuickLRU from "quick-lru";
import { compileTemplate, type Program } from "../../jinja/program.ts";
import { detectCapabilities, type TemplateCapabilities } from "./capabilities.ts";
import type { TemplateRules } from "./rules.ts";
import type { TemplateSource } from "./source.ts";
import { buildSpecialTokenPattern } from "./special-tokens.ts";

interface CompiledTemplate {
  program: Program;
  capabilities: TemplateCapabilities;
}

interface LoadedTemplate {
  specialTokenPattern: RegExp;
  withoutTools: CompiledTemplate;
  withTools: CompiledTemplate;
}

interface Cache {
  /** Survives a config update, which makes every `TemplateSource` a new object. */
  byText: QuickLRU<string, LoadedTemplate>;
  byObject: WeakMap<TemplateSource, LoadedTemplate>;
}

const caches = new WeakMap<TemplateRules, Cache>();

/** Compiles and probes the template `source`. Memoized. */
export function loadTemplate(rules: TemplateRules, familyPattern: RegExp, source: TemplateSource): LoadedTemplate {
  const cache: Cache = caches.get(rules) ?? { byText: new QuickLRU({ maxSize: 16 }), byObject: new WeakMap() };
  const cached = cache.byObject.get(source);
  if (cached) return cached;

  const text = JSON.stringify(source);
  const loaded =
    cache.byText.get(text) ?? compileTemplateSource(rules, buildSpecialTokenPattern(familyPattern, source), source);
  cache.byText.set(text, loaded);
  cache.byObject.set(source, loaded);
  caches.set(rules, cache);
  return loaded;
}

function compileTemplateSource(
  rules: TemplateRules,
  specialTokenPattern: RegExp,
  { jinja, toolJinja }: TemplateSource,
): LoadedTemplate {
  const compileVariant = (text: string): CompiledTemplate => {
    const program = compileTemplate(text, specialTokenPattern);
    return { program, capabilities: detectCapabilities(program, rules) };
  };
  const withoutTools = compileVariant(jinja);
  return {
    specialTokenPattern,
    withoutTools,
    withTools: toolJinja === undefined ? withoutTools : compileVariant(toolJinja),
  };
}
