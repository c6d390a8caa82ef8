import type { FunctionComponent, VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { AdminClient, ApiContext, type Query } from "./admin-client.ts";
import { Brand } from "./components/page.tsx";
import { buildHref, useHashRoute } from "./router.ts";
import { Clusters } from "./views/clusters.tsx";
import { Playground } from "./views/playground.tsx";
import { Rollouts } from "./views/rollouts.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { Tenants } from "./views/tenants.tsx";
import { Usage } from "./views/usage.tsx";

interface View {
  name: string;
  title: string;
  Content: FunctionComponent<{ query: Query }>;
}

const VIEWS: [View, ...View[]] = [
  { name: "clusters", title: "Clusters", Content: Clusters },
  { name: "usage", title: "Usage", Content: Usage },
  { name: "tenants", title: "Tenants", Content: Tenants },
  { name: "rollouts", title: "Rollouts", Content: Rollouts },
  { name: "playground", title: "Playground", Content: Playground },
];
const SESSION_STORAGE_KEY = "sluice-admin-key";
const TOAST_DURATION_MS = 6000;

export function App(): VNode {
  const [key, setKey] = useState(() => sessionStorage.getItem(SESSION_STORAGE_KEY));
  const [signOutReason, setSignOutReason] = useState<string>();

  function signIn(validKey: string): void {
    sessionStorage.setItem(SESSION_STORAGE_KEY, validKey);
    setKey(validKey);
  }

  function signOut(reason?: string): void {
    sessionStorage.removeItem(SESSION_STORAGE_KEY);
    setSignOutReason(reason);
    setKey(null);
  }

  return key ? <Shell adminKey={key} signOut={signOut} /> : <SignIn signIn={signIn} signOutReason={signOutReason} />;
}

function Shell({ adminKey, signOut }: { adminKey: string; signOut(reason?: string): void }): VNode {
  const { view, query } = useHashRoute();
  const current = VIEWS.find(({ name }) => name === view) ?? VIEWS[0];
  const [notice, setNotice] = useState<{ text: string }>();
  const api = useMemo(
    () =>
      new AdminClient(adminKey, {
        onUnauthorized: () => signOut("The admin key is no longer valid. Sign in again."),
        onMutation: (text) => setNotice({ text }),
      }),
    [adminKey, signOut],
  );
  useEffect(() => {
    const timer = notice && setTimeout(() => setNotice(undefined), TOAST_DURATION_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  return (
    <ApiContext.Provider value={api}>
      <header class="app-header">
        <Brand />
        <nav aria-label="Views">
          {VIEWS.map(({ name, title }) => (
            <a key={name} href={buildHref(name)} aria-current={name === current.name ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <button type="button" class="quiet" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main>
        <current.Content query={query} />
      </main>
      <div class="toast" role="status">
        {notice && <p>{notice.text}</p>}
      </div>
    </ApiContext.Provider>
  );
}
