// Hash routing, as `#/view?name=value`, so that every screen has a URL and browser history works.
import { useEffect, useState } from "preact/hooks";
import { appendQuery, type Query } from "./admin-client.ts";

export interface Route {
  view: string;
  query: Query;
}

export function buildHref(view: string, query: Query = {}): string {
  return appendQuery(`#/${view}`, query);
}

export function navigateTo(view: string, query?: Query): void {
  location.hash = buildHref(view, query);
}

function getCurrentRoute(): Route {
  const [, view = "", search] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { view, query: Object.fromEntries(new URLSearchParams(search)) };
}

export function useHashRoute(): Route {
  const [route, setRoute] = useState(getCurrentRoute);
  useEffect(() => {
    const updateRoute = (): void => setRoute(getCurrentRoute());
    updateRoute();
    window.addEventListener("hashchange", updateRoute);
    return () => window.removeEventListener("hashchange", updateRoute);
  }, []);
  return route;
}
