import type { WorkerBundle } from "./bundle.ts";

export interface WorkerDefinition {
  bundle: WorkerBundle;
  /** Text bindings of any size. They are on disk while workerd starts. */
  texts?: Record<string, string>;
  /** Text bindings that travel only in workerd's environment. */
  secrets?: Record<string, string>;
  /** The absolute path of the Durable Object storage. If undefined, the Worker has no Durable Object bindings. */
  stateDir?: string;
}

export interface WorkerdConfig {
  /** File contents by file name. All files must be written to the same directory. */
  files: Record<string, string>;
  env: Record<string, string>;
}

export const CONFIG_FILE = "config.capnp";

/** The Worker's `fetch` reaches any address; its `PUBLIC_INTERNET` binding reaches only public ones. */
export function buildWorkerdConfig(definition: WorkerDefinition, address: string): WorkerdConfig {
  const { bundle, texts = {}, secrets = {}, stateDir } = definition;
  const files: Record<string, string> = { "worker.js": bundle.code };
  const env: Record<string, string> = {};
  const bindings = [`(name = "PUBLIC_INTERNET", service = "public")`];

  for (const [index, [name, value]] of Object.entries(texts).entries()) {
    files[`text-${index}`] = value;
    bindings.push(`(name = ${quoteString(name)}, text = embed "text-${index}")`);
  }
  // Use numbered variables, so that a secret's name cannot be one that workerd or the dynamic loader interprets.
  for (const [index, [name, value]] of Object.entries(secrets).entries()) {
    env[`SECRET_${index}`] = value;
    bindings.push(`(name = ${quoteString(name)}, fromEnvironment = "SECRET_${index}")`);
  }

  const objects = stateDir
    ? bundle.durableObjects.map(({ name, class_name }) => [quoteString(name), quoteString(class_name)])
    : [];
  bindings.push(...objects.map(([name, className]) => `(name = ${name}, durableObjectNamespace = ${className})`));
  // `uniqueKey` names the directory of the stored data, so it must never change.
  const namespaces = objects.map(([, name]) => `(className = ${name}, uniqueKey = ${name}, enableSql = true)`);

  files[CONFIG_FILE] = `
    using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      sockets = [(name = "http", address = ${quoteString(address)}, http = (), service = "worker")],
      services = [
        (name = "worker", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js")],
          compatibilityDate = ${quoteString(bundle.compatibilityDate)},
          compatibilityFlags = [${bundle.compatibilityFlags.map(quoteString).join(", ")}],
          bindings = [${bindings.join(", ")}],
          globalOutbound = "anywhere",
          durableObjectNamespaces = [${namespaces.join(", ")}],
          ${stateDir ? `durableObjectStorage = (localDisk = "state"),` : ""}
        )),
        ${stateDir ? `(name = "state", disk = (path = ${quoteString(stateDir)}, writable = true)),` : ""}
        (name = "anywhere", network = (allow = ["public", "private"], tlsOptions = (trustBrowserCas = true))),
        (name = "public", network = (allow = ["public"], tlsOptions = (trustBrowserCas = true))),
      ],
    );`;
  return { files, env };
}

/** Returns a Cap'n Proto string literal, with every special byte as a `\xNN` escape. */
function quoteString(text: string): string {
  return `"${encodeURIComponent(text).replaceAll("%", "\\x")}"`;
}
