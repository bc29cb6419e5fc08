// Calls to the public API, and the key that they carry.

const BASE = "api/v1";
const KEY = "texcost-key";
const UNREACHABLE = "The server did not answer. Check that it is running and reachable, then try again.";

export class Problem extends Error {
  /** `status` is 0 where no reply came. */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const session = {
  caller: null,
  mayTrain: () => session.caller.role !== "predict",
  hasKey: () => sessionStorage.getItem(KEY) !== null,
  async open(key = sessionStorage.getItem(KEY)) {
    sessionStorage.setItem(KEY, key);
    session.caller = await get("/whoami");
  },
  close(reason) {
    const wasOpen = session.caller;
    sessionStorage.removeItem(KEY);
    session.caller = null;
    if (wasOpen) dispatchEvent(new CustomEvent("signedout", { detail: reason }));
  },
};

/** A template tag that keeps each value inside its own segment of the path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** "?a=1" from the values that are set, or nothing. */
export function queryString(values = {}) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

async function problemIn(status, body) {
  const detail = await new Response(body).json().then(
    (problem) => problem.detail,
    () => `The server, or a proxy in front of it, answered with status ${status}.`,
  );
  if (status === 401) session.close(detail);
  return new Problem(status, detail);
}

/** The reply as a Blob. Unlike fetch, XMLHttpRequest can tell how much of an upload has been sent. */
export function send(method, route, { query, json, body, onProgress } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, BASE + route + queryString(query));
    request.responseType = "blob";
    request.setRequestHeader("Authorization", `Bearer ${sessionStorage.getItem(KEY)}`);
    if (json) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Problem(0, UNREACHABLE));
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : problemIn(request.status, request.response).then(reject);
    request.send(json ? JSON.stringify(json) : body);
  });
}

export async function call(method, route, options) {
  const reply = await send(method, route, options);
  return reply?.size ? JSON.parse(await reply.text()) : null;
}

export const get = (route, query) => call("GET", route, { query });
export const post = (route, json) => call("POST", route, { json });
export const put = (route, json) => call("PUT", route, { json });

/** The items of every page of a list. */
export async function all(route) {
  const items = [];
  for (;;) {
    const page = await get(route, { limit: 1000, offset: items.length });
    items.push(...page.items);
    if (!page.items.length || items.length >= page.total) return items;
  }
}

/** A form with a `file` part for each `{path, file}`. */
export function fileParts(files, mask) {
  const form = new FormData();
  for (const { path, file } of files) form.append("file", file, path);
  if (mask) form.append("mask", mask);
  return form;
}

/** Costs in any form as `{classes, matrix, review, priors, min_recall, dearest_mistake, warnings}`. */
export const costGrid = (costs, classes) => post("/previews/costs", { costs, classes });
