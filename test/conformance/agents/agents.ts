/** Each agent's configuration for Sluice, and the tool calls that perform the task. */

export const FILE_NAME = "note.txt";
export const ORIGINAL_LINE = "colour = grün <old>";
export const EDITED_LINE = 'colour = "blå" & <new>';
const TASK = `Correct the colour in ${FILE_NAME}.`;
const CONTEXT_TOKENS = 128_000;

interface AgentContext {
  url: string;
  key: string;
  model: string;
  /** The absolute path of `FILE_NAME`. */
  path: string;
}

interface ToolUse {
  name: string;
  input: object;
}

export interface LaunchConfig {
  args: string[];
  env: Record<string, string>;
  /** File contents, keyed by path relative to the home directory. */
  files?: Record<string, string>;
  read: ToolUse;
  edit: ToolUse;
}

export interface Agent {
  name: string;
  package: string;
  version: string;
  command: string;
  buildLaunchConfig(setting: AgentContext): LaunchConfig;
}

const openCode: Agent = {
  name: "OpenCode",
  package: "opencode-ai",
  version: "1.19.6",
  command: "opencode",
  buildLaunchConfig: ({ url, key, model, path }) => ({
    // Without --title, OpenCode sends an extra request to generate one.
    args: ["run", "--title", "task", TASK],
    env: {
      SLUICE_API_KEY: key,
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      // Otherwise OpenCode installs its plugin library at startup.
      npm_config_offline: "true",
    },
    files: {
      ".config/opencode/opencode.json": JSON.stringify({
        model: `sluice/${model}`,
        provider: {
          sluice: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "{env:SLUICE_API_KEY}" },
            models: {
              [model]: {
                reasoning: true,
                limit: { context: CONTEXT_TOKENS, output: 32_000 },
                options: { reasoningEffort: "high" },
              },
            },
          },
        },
        enabled_providers: ["sluice"],
        autoupdate: false,
        share: "disabled",
        permission: { "*": "ask", read: "allow", edit: "allow" },
      }),
    },
    read: { name: "read", input: { filePath: path } },
    edit: { name: "edit", input: { filePath: path, oldString: ORIGINAL_LINE, newString: EDITED_LINE } },
  }),
};

const codex: Agent = {
  name: "Codex",
  package: "@openai/codex",
  version: "0.177.4",
  command: "codex",
  buildLaunchConfig: ({ url, key, model }) => ({
    args: ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write", TASK],
    env: { SLUICE_API_KEY: key },
    files: {
      ".codex/config.toml": `
model = "${model}"
model_provider = "sluice"
model_reasoning_effort = "high"
model_context_window = ${CONTEXT_TOKENS}
sandbox_workspace_write.exclude_slash_tmp = true
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.sluice]
name = "Sluice"
base_url = "${url}/v1"
env_key = "SLUICE_API_KEY"
`,
    },
    read: { name: "exec_command", input: { cmd: `cat ${FILE_NAME}`, login: false } },
    edit: {
      name: "exec_command",
      input: {
        cmd: `apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: ${FILE_NAME}\n@@\n-${ORIGINAL_LINE}\n+${EDITED_LINE}\n*** End Patch\nEOF`,
        login: false,
      },
    },
  }),
};

const claudeCode: Agent = {
  name: "Claude Code",
  package: "@anthropic-ai/claude-code",
  version: "2.1.358",
  command: "claude",
  buildLaunchConfig: ({ url, key, model, path }) => ({
    args: [
      "--print",
      TASK,
      "--permission-mode",
      "dontAsk",
      "--allowedTools",
      `Read(./${FILE_NAME})`,
      `Edit(./${FILE_NAME})`,
    ],
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_AUTH_TOKEN: key,
      ANTHROPIC_MODEL: model,
      ANTHROPIC_DEFAULT_HAIKU_MODEL: model,
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(CONTEXT_TOKENS),
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
    },
    read: { name: "Read", input: { file_path: path } },
    edit: { name: "Edit", input: { file_path: path, old_string: ORIGINAL_LINE, new_string: EDITED_LINE } },
  }),
};

export const AGENTS = [openCode, codex, claudeCode];
