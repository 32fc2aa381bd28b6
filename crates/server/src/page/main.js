// Signing in, choosing the view, and keeping it fresh.

import { get } from "./api.js";
import { act, h, problem, replace, toast } from "./dom.js";
import { ago, language, switchLanguage, t } from "./i18n.js";
import { session } from "./session.js";
import { tableView } from "./table.js";
import { needsAttention, sidebar, warehouseView } from "./warehouse.js";

const POLL_MS = 4000;
/** A tab in the background only keeps the count in its title fresh. */
const HIDDEN_POLL_MS = 60_000;
const THEME = "lakegate.theme";
const [bar, nav, main, offline] = ["bar", "tables", "main", "offline"].map((id) => document.getElementById(id));

let view, side, timer;
let round = 0;

function shownTable() {
  return new URLSearchParams(location.hash.slice(1)).get("table");
}

function drawBar() {
  const root = document.documentElement;
  root.lang = language;
  root.dataset.theme = localStorage.getItem(THEME) ?? "";
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const button = (id, label, change) => {
    const onclick = async () => {
      await change();
      document.getElementById(id)?.focus();
    };
    return h("button.quiet", { id, onclick }, label);
  };
  replace(
    bar,
    h("a.brand", { href: "#" }, h("img", { src: "page/icon.svg", alt: "" }), "lakegate"),
    session.user && h("span.user", session.user.name),
    button("language", t("otherLanguage"), () => {
      switchLanguage();
      return start();
    }),
    button("theme", t(isDark ? "light" : "dark"), () => {
      localStorage.setItem(THEME, isDark ? "light" : "dark");
      drawBar();
    }),
    session.user && button("sign-out", t("signOut"), () => {
      session.end();
      askForToken();
    }),
  );
}

/** Leaves nothing of the last person's on the page, and drops the answers that are still on their way. */
function askForToken(why) {
  round++;
  toast("");
  [view, side, nav.hidden, offline.hidden, document.title] = [null, null, true, true, "lakegate"];
  replace(nav);
  drawBar();
  const secret = h("input", { type: "password", required: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" });
  const [remember, errors] = [h("input", { type: "checkbox" }), h("div", why && problem({ message: t(why) }))];
  const onsubmit = (event) => {
    event.preventDefault();
    session.begin(secret.value.trim(), remember.checked);
    act(event.target, errors, start);
  };
  const fields = [h("label", t("token"), secret), h("label.check", remember, t("remember"))];
  const submit = h("button.primary", t("signIn"));
  replace(main, h("form.panel.sign-in", { onsubmit }, h("h1", t("signIn")), h("p.soft", t("tokenHelp")), fields, errors, submit));
  secret.focus();
}

function open() {
  const name = shownTable();
  view = name ? tableView(name, refresh) : warehouseView();
  replace(main, view.element);
}

function rejectToken(why) {
  session.abandon();
  askForToken(why);
}

async function refresh() {
  clearTimeout(timer);
  if (!session.secret) return;
  const thisRound = ++round;
  try {
    if (!session.user) {
      session.user = await get("token");
      if (!session.may("read")) return rejectToken("cannotRead");
    }
    if (!view) {
      [side, nav.hidden, nav.ariaLabel] = [sidebar(), false, t("tables")];
      replace(nav, side.element);
      drawBar();
      open();
    }
    const [warehouse] = await Promise.all([get("tables"), view.load?.()]);
    if (thisRound !== round || !view) return;
    side.show(warehouse, shownTable());
    view.show?.(warehouse);
    const waiting = warehouse.tables.filter(needsAttention).length;
    document.title = `${waiting ? `(${waiting}) ` : ""}${shownTable() ?? t("warehouse")} · lakegate`;
    offline.hidden = true;
  } catch (failure) {
    if (thisRound !== round) return;
    if (failure.status === 401) return rejectToken("unknownToken");
    [offline.textContent, offline.hidden] = [failure.message, false];
  }
  document.querySelectorAll("time").forEach((it) => (it.textContent = ago(it.dateTime)));
  if (thisRound === round) timer = setTimeout(refresh, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
}

function start() {
  // A link may carry a token after the #, which no browser sends. It must not stay in the address bar.
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    session.begin(given, false);
    [main, nav].forEach((part) => replace(part));
    history.replaceState(null, "", location.pathname);
  }
  view = null;
  drawBar();
  return session.secret ? refresh() : askForToken();
}

addEventListener("hashchange", () => {
  if (!view || location.hash.startsWith("#token=")) return start();
  open();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  [...document.querySelectorAll("input[type=search]")].findLast((it) => it.offsetParent)?.focus();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
session.onEndedElsewhere = () => askForToken("signedOutElsewhere");
start();
