import { describe, expect, it } from "vitest";
import { buildAdminConfig, useAdmin } from "../../support/admin/harness.ts";
import { CHROMIUM, expectText, getButton, useBrowser } from "./browser.ts";

if (!CHROMIUM) it.skip("default limits in a browser (needs Chromium)");
else describe("default limits in a browser", defineBrowserTests);

async function defineBrowserTests() {
  const config = buildAdminConfig({}, ["kimi"]);
  config.models.kimi = { ...config.models.kimi, price: { input: 1, output: 2 } };
  const { gateway, requestJson } = await useAdmin({
    ...config,
    defaults: { limits: { concurrency: 4, monthlyUsd: 10 } },
  });
  const { openSignedInPage } = await useBrowser(gateway.url);

  it.each([
    ["partial", { "Requests per minute": "600" }, { requestsPerMinute: 600, concurrency: 4, monthlyUsd: 10 }, "$10"],
    ["unlimited", { "Concurrent requests": "none", "US dollars per month": "None" }, {}, "LimitsNone"],
  ])("creates the tenant %s from %j", async (id, fields, expectedLimits, expectedText) => {
    const page = await openSignedInPage("tenants");
    await getButton(page, "New tenant").click();
    const dialog = page.getByRole("dialog");
    for (const [label, value] of Object.entries({ Id: id, ...fields }))
      await dialog.getByLabel(label, { exact: true }).fill(value);
    await getButton(dialog, "Create").click();
    await expectText(page.getByRole("region", { name: "Policy" })).toContain(expectedText);
    expect((await requestJson("GET", `/tenants/${id}`)).policy.limits).toEqual(expectedLimits);
  });
}
