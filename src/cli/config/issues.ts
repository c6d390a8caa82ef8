import { ConfigError, checkConfig } from "../../config/check.ts";
import { TEMPLATE_VALIDATORS } from "../../families/template/validate.ts";

/** Returns the validation issues for which the Worker would reject `config`. */
export function findConfigIssues(config: unknown): ConfigError["issues"] {
  try {
    checkConfig(config, TEMPLATE_VALIDATORS);
    return [];
  } catch (error) {
    if (error instanceof ConfigError) return error.issues;
    throw error;
  }
}
