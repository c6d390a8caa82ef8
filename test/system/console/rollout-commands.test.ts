import { describe, expect, it } from "vitest";
import { buildRolloutConfig } from "../../support/admin/harness.ts";
import { useGateway } from "../../support/stack.ts";
import { CHROMIUM, expectText, getButton, useBrowser } from "./browser.ts";

if (!CHROMIUM) it.skip("rollout commands in a browser (needs Chromium)");
else describe("rollout commands in a browser", defineTests);

async function defineTests() {
  const buildConfig = (version: string) => buildRolloutConfig("model", { canary: { version } });
  const { url, admin } = await useGateway(buildConfig("b"));
  const { openSignedInPage } = await useBrowser(url);

  it.each(["Promote", "Pause", "Roll back"])("an open %s dialog does not act on a later version", async (verb) => {
    await admin("PUT", "/admin/config", buildConfig("b"));
    const page = await openSignedInPage("rollouts");
    await getButton(page, `${verb} model b`).click();
    await admin("PUT", "/admin/config", buildConfig("c"));
    const dialog = page.getByRole("dialog");
    await getButton(dialog, verb).click();
    await expectText(dialog.getByRole("alert")).toContain('version "c", not the expected version "b"');
    expect(await (await admin("GET", "/admin/rollouts/model")).json()).toMatchObject({
      version: "c",
      state: "running",
    });
  });

  it("lists the tenants that were moved to stable", async () => {
    const page = await openSignedInPage("rollouts");
    // Only the rendering is under test, so the exclusion is injected into the response.
    await page.route("**/admin/rollouts/model", async (route) => {
      const rollout = await (await admin("GET", "/admin/rollouts/model")).json();
      await route.fulfill({ json: { ...rollout, excludedTenants: [{ tenant: "acme", reason: "empty answers" }] } });
    });
    await expectText(page.getByRole("region", { name: "Status" })).toContain("acme was moved to stable: empty answers");
  });
}
