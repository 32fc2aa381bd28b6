// The server's routes.

import { t } from "./i18n.js";
import { errorText } from "./messages.js";
import { session } from "./session.js";

/** The most items in one answer. */
export const LONGEST_LIST = 1000;

async function call(path, options = {}) {
  // A tab that was asleep has not heard of a sign-out.
  session.check();
  const { secret } = session;
  const headers = { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" };
  const answer = secret && (await fetch(`v1/${path}`, { ...options, headers }).catch(() => null));
  const body = await answer?.json().catch(() => null);
  if (!secret || secret !== session.secret) throw new Error(t("signedOutElsewhere"));
  if (answer?.ok && body) return body;
  throw Object.assign(new Error(t("offline")), body?.error && errorText(body), { status: body && answer.status });
}

export const get = (path) => call(path, { signal: AbortSignal.timeout(60_000) });
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
export const tablePath = (name) => `tables/${encodeURIComponent(name)}`;

/** The first `count` items of a list. `queryAfter` gives the options that ask for what follows some items. */
export async function getMany(path, count, queryAfter) {
  const items = [];
  while (items.length < count) {
    const limit = Math.min(LONGEST_LIST, count - items.length);
    const page = await get(`${path}?${new URLSearchParams({ ...queryAfter(items), limit })}`);
    items.push(...page);
    if (page.length < limit) break;
  }
  return items;
}
