import { expect, test } from "vitest";
import { createAnthropicClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";

const { user, clusters } = await useStack({ models: { k3: { family: "kimi-k3" } } });

test("a PDF in a tool result is replaced by a notice, and the request succeeds", async () => {
  const source = { type: "base64", media_type: "application/pdf", data: "JVBERi0xLjQK" } as const;
  await createAnthropicClient(user).messages.create({
    model: "k3",
    max_tokens: 200,
    messages: [
      { role: "user", content: "Sum up a.pdf." },
      { role: "assistant", content: [{ type: "tool_use", id: "1", name: "Read", input: { path: "a.pdf" } }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: [{ type: "document", source }] }] },
    ],
  });
  expect(clusters.k3.lastCall.prompt).toContain("cannot read PDFs");
  expect(clusters.k3.lastCall.prompt).not.toContain(source.data);
});
