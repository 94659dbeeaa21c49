// Calls to the server, with its token.

const KEY = "blicket-token";

/** What GET /status gave. */
export const server = {};

/** Tells of "refused" (the token is missing or wrong), "gone" (no reply) and "reached". */
export const connection = new EventTarget();

/** Advice may end with the command that follows it in a terminal. The page has its own buttons for that. */
export const withoutCommand = (text) => text.replace(/ The command is: blicket .*$/s, "");

class ApiError extends Error {
  constructor({ kind, message }) {
    super(withoutCommand(message));
    this.kind = kind;
  }
}

export const hasToken = () => Boolean(sessionStorage.getItem(KEY));

/** Keep a token, given alone or in the address that the server printed. */
export function setToken(text) {
  const inAddress = text.match(/#token=(.*)/)?.[1];
  sessionStorage.setItem(KEY, inAddress ? new URLSearchParams(`t=${inAddress.replaceAll("+", "%2B")}`).get("t") : text);
}

export const get = async (path, query, signal) => (await request("GET", path, { query, signal })).json();
export const post = async (path, body, signal) => (await request("POST", path, { body, signal })).json();
export const remove = (path, query) => request("DELETE", path, { query });

export async function request(method, path, { query, body, signal } = {}) {
  const token = (sessionStorage.getItem(KEY) ?? "").replace(/[^ -~]/g, "?"); // else fetch refuses the header
  const headers = { Authorization: `Bearer ${token}` };
  if (body && hasFiles(body)) {
    body = formData(body);
  } else if (body) {
    body = JSON.stringify(body);
    headers["Content-Type"] = "application/json";
  }
  let response;
  try {
    response = await fetch(path + queryString(query), { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    connection.dispatchEvent(new Event("gone"));
    throw new ApiError({ kind: "gone", message: "The server did not answer." });
  }
  connection.dispatchEvent(new Event(response.status === 401 ? "refused" : "reached"));
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw new ApiError(
    reply?.error ?? { kind: "server", message: `The server failed (${response.status}). Its terminal says why.` },
  );
}

/** Hand a reply to the browser as a file. */
export async function download(name, method, path, options) {
  const file = await (await request(method, path, options)).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000); // nothing tells when the browser has read it
}

const hasFiles = (body) =>
  Object.values(body)
    .flat()
    .some((value) => value instanceof File);
const given = (fields) => Object.entries(fields ?? {}).filter(([, value]) => value != null);

function formData(body) {
  const form = new FormData();
  for (const [name, value] of given(body)) {
    const isList = Array.isArray(value) && name !== "box"; // a box is one value, "x0,y0,x1,y1"
    for (const item of isList ? value : [value]) form.append(name, withinLimit(item));
  }
  return form;
}

/** The server hangs up on a body that is too large, which a browser reports as if the server were gone. */
function withinLimit(item) {
  if (!(item.size > server.upload_bytes)) return item;
  throw new ApiError({
    kind: "too_large",
    message: `${item.name} is larger than the limit of ${server.upload_bytes >> 20} MB.`,
  });
}

function queryString(query) {
  const pairs = given(query).map(([name, value]) => `${name}=${[...String(value)].map(escaped).join("")}`);
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/** Python gives the bytes of a name that is not UTF-8 as lone surrogates. They go back as those bytes. */
function escaped(character) {
  if (!/\p{Cs}/u.test(character)) return encodeURIComponent(character);
  return `%${(character.charCodeAt(0) & 0xff).toString(16).padStart(2, "0")}`;
}
