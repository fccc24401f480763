// The admin API, and the session that opens it.

// Unlike a cookie, this storage is closed to pages on the host's other ports.
const SESSION = "outwarden.session";
const TIMEOUT_MS = 10_000;

export class SignedOut extends Error {}

async function call(method, path, body, secret = localStorage.getItem(SESSION)) {
  if (!secret) throw new SignedOut("The console opens with a one-time link.");
  const response = await fetch(`/v1/${path}`, {
    method,
    headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 401) throw new SignedOut("Your session has ended.");
  const text = await response.text();
  if (!response.ok) throw new Error(text || `The server answered ${response.status}.`);
  return text && JSON.parse(text);
}

export const get = (path) => call("GET", path);
export const post = (path, body = {}) => call("POST", path, body);

export async function signIn(code) {
  const { session } = await call("POST", "console/sign-in", {}, code);
  localStorage.setItem(SESSION, session);
}

export async function signOut() {
  try {
    await post("console/sign-out");
  } finally {
    localStorage.removeItem(SESSION);
  }
}
