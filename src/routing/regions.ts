import type { Snapshot } from "../config/snapshot.ts";
import { getOwnProperty } from "../core/json/own-property.ts";

export interface Location {
  latitude: number;
  longitude: number;
}

/** The coordinates of a major data center location for each common prefix of region names. */
const REGION_COORDINATES: [prefixes: string[], latitude: number, longitude: number][] = [
  [["us", "na", "northamerica", "uscentral", "centralus"], 41, -96],
  [["useast", "eastus"], 39, -77],
  [["uswest", "westus"], 41, -122],
  [["ca", "canada"], 45, -74],
  [["sa", "southamerica", "latam", "br", "brazil"], -24, -47],
  [["eu", "europe", "emea"], 50, 9],
  [["euwest", "europewest", "westeurope"], 51, 2],
  [["eunorth", "europenorth"], 59, 18],
  [["eusouth", "europesouth"], 45, 9],
  [["uk"], 52, 0],
  [["me", "middleeast"], 25, 55],
  [["af", "africa"], -34, 18],
  [["ap", "apac", "asia", "sg"], 1, 104],
  [["apsouth", "asiasouth", "in", "india"], 19, 73],
  [["apeast", "asiaeast", "hk"], 22, 114],
  [["apnortheast", "asianortheast", "jp", "japan"], 36, 140],
  [["cn", "china"], 31, 121],
  [["au", "australia", "oceania"], -34, 151],
];

const LOCATIONS_BY_PREFIX = new Map(
  REGION_COORDINATES.flatMap(([prefixes, latitude, longitude]) =>
    prefixes.map((prefix) => [prefix, { latitude, longitude }]),
  ),
);

/** Sorts nearest first. Regions whose location is unknown come last, in their original order. */
export function sortRegionsByDistance(regions: string[], from: Location, configured: Snapshot["regions"]): string[] {
  return regions
    .map((region) => {
      const location = getRegionLocation(region, configured);
      return { region, distance: location ? computeHaversine(from, location) : Number.MAX_VALUE };
    })
    .sort((a, b) => a.distance - b.distance)
    .map(({ region }) => region);
}

export function getRegionLocation(region: string, configured: Snapshot["regions"]): Location | undefined {
  return getOwnProperty(configured, region) ?? getBuiltInLocation(region);
}

/** Matches whole words, so that `US_East-2` has a location and `user-lab` does not. */
function getBuiltInLocation(region: string): Location | undefined {
  const [first = "", second = ""] = region.toLowerCase().split(/[^a-z]+/);
  return LOCATIONS_BY_PREFIX.get(first + second) ?? LOCATIONS_BY_PREFIX.get(first);
}

/** The haversine of the central angle. It is monotonic in the great-circle distance, which is enough for sorting. */
function computeHaversine(a: Location, b: Location): number {
  const radiansPerDegree = Math.PI / 180;
  const getHaversine = (degrees: number): number => Math.sin((degrees * radiansPerDegree) / 2) ** 2;
  const longitudeScale = Math.cos(a.latitude * radiansPerDegree) * Math.cos(b.latitude * radiansPerDegree);
  return getHaversine(a.latitude - b.latitude) + longitudeScale * getHaversine(a.longitude - b.longitude);
}
