import type { Snapshot } from "../config/snapshot.ts";
import { getRegionLocation, type Location, sortRegionsByDistance } from "./regions.ts";

/** A representative point in each of the areas that Cloudflare accepts as a Durable Object's `locationHint`. */
const HINT_LOCATIONS = {
  wnam: { latitude: 41, longitude: -122 },
  enam: { latitude: 39, longitude: -77 },
  sam: { latitude: -24, longitude: -47 },
  weur: { latitude: 51, longitude: 2 },
  eeur: { latitude: 52, longitude: 21 },
  apac: { latitude: 22, longitude: 114 },
  oc: { latitude: -34, longitude: 151 },
  afr: { latitude: -26, longitude: 28 },
  me: { latitude: 25, longitude: 55 },
} satisfies Record<string, Location>;

export type LocationHint = keyof typeof HINT_LOCATIONS;

/** Undefined if the location of `region` is unknown. */
export function getLocationHint(region: string, configured: Snapshot["regions"]): LocationHint | undefined {
  const location = getRegionLocation(region, configured);
  return location && (sortRegionsByDistance(Object.keys(HINT_LOCATIONS), location, HINT_LOCATIONS)[0] as LocationHint);
}
