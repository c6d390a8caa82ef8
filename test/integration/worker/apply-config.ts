import { exports } from "cloudflare:workers";
import { ADMIN_KEY, CONFIG } from "./config.ts";

export async function applyConfig() {
  const init = { method: "PUT", headers: { authorization: `Bearer ${ADMIN_KEY}` }, body: JSON.stringify(CONFIG) };
  const response = await exports.default.fetch("https://sluice.test/admin/config", init);
  if (!response.ok) throw new Error(await response.text());
}
