// Keys, themes, stepping without a reload, and following the ledger. All markup comes from the server's templates.
"use strict";

const POLL_MS = 1500;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const asked = (name) => new URLSearchParams(location.search).get(name);
const root = document.documentElement;

// Themes. This runs before the first paint, so that the wrong one never flashes.
try {
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
} catch {} // Storage can be turned off.

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  try {
    localStorage.theme = root.dataset.theme;
  } catch {}
}

// Loading. Each move takes a new turn, and an answer to an earlier turn is dropped.
let turn = 0;
let moving = 0;
const served = new WeakMap(); // What the server last sent for a region, so that an unchanged one is left alone.

async function read(address, headers = {}) {
  let response;
  try {
    response = await fetch(address, { headers });
  } finally {
    one("#lost").hidden = Boolean(response) && response.status < 500 && response.status !== 403;
  }
  if (response.status === 204) return null;
  return { ok: response.ok, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

function fill(region, from) {
  region.dataset.x = from.dataset.x ?? "";
  region.dataset.now = from.dataset.now ?? "";
  if (served.get(region) === from.innerHTML.trim()) return;
  served.set(region, from.innerHTML.trim());
  const ticked = all("input:checked", region).map((box) => box.value);
  const folds = new Map(all("details[data-name]", region).map((fold) => [fold.dataset.name, fold.open]));
  const focused = region.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const scrolled = region.dataset.page === from.dataset.page && one("[data-scrolls]", region)?.scrollTop;
  region.replaceChildren(...from.childNodes);
  region.dataset.page = from.dataset.page ?? "";
  for (const box of all("input[type=checkbox]", region)) box.checked = ticked.includes(box.value);
  for (const fold of all("details[data-name]", region)) fold.open = folds.get(fold.dataset.name) ?? fold.open;
  if (scrolled) one("[data-scrolls]", region).scrollTop = scrolled;
  if (focused) all("a", region).find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function loadInto(region, address, mine = turn) {
  const { ok, page } = await read(address);
  if (mine === turn || region.id !== "moment") fill(region, ok ? page.body : one("main", page));
}

async function showPage(page, isAsked) {
  const [mine, isNews] = [turn, page.body.dataset.mark !== document.body.dataset.mark];
  document.body.dataset.mark = page.body.dataset.mark;
  for (const region of all("[data-live]")) fill(region, page.getElementById(region.id));
  const moment = one("#moment", page);
  if (!moment) return;
  placeCursor();
  if (isAsked || asked("page") === "last") scrollRows();
  if (moment.dataset.load) await loadInto(one("#moment"), moment.dataset.load, mine);
  else fill(one("#moment"), moment);
  if (isNews && one("#tests")) await loadInto(one("#tests"), one("#tests").dataset.load);
}

async function move(work) {
  turn += 1;
  moving += 1;
  try {
    await work(turn);
  } catch (error) {
    if (!(error instanceof TypeError && !one("#lost").hidden)) throw error;
  } finally {
    moving -= 1;
  }
}

const go = (address, remember = true) =>
  move(async (mine) => {
    const { ok, page } = await read(address);
    if (mine !== turn) return;
    if (!ok) return location.assign(address);
    if (remember) history.pushState(null, "", address);
    await showPage(page, true);
  });

// A row that is already listed needs only its own part of the page.
const choose = (row) =>
  move(async (mine) => {
    one(".row[aria-current]")?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    row.focus({ preventScroll: true });
    one("#steps").dataset.x = row.dataset.x;
    served.delete(one("#steps"));
    history[asked("at") ? "replaceState" : "pushState"](null, "", row.href);
    carryMoment(row.dataset.seq);
    placeCursor();
    scrollRows();
    await loadInto(one("#moment"), `${location.pathname}/card?at=${row.dataset.seq}`, mine);
  });

// The run's other views, its filters and its other pages open at the chosen step too.
function carryMoment(seq) {
  for (const link of all("[data-takes-at], #steps .pager a")) {
    const query = new URLSearchParams(link.search);
    query.set("at", seq);
    link.search = query;
  }
  one("#to-diff").search = one("#to-diff").search.replace(/(%40\d+)?$/, `%40${seq}`);
  for (const region of all("#head, #lanes")) served.delete(region);
}

function placeCursor() {
  const [x, cursor] = [one("#steps").dataset.x, one("#cursor")];
  cursor.classList.toggle("placed", Boolean(x));
  for (const end of x ? ["x1", "x2"] : []) cursor.setAttribute(end, `${x}%`);
}

// Within the list only, so that the timeline stays where it is.
function scrollRows() {
  const [rows, row] = [one(".rows"), one(".row[aria-current]")];
  if (row) {
    const [top, room] = [row.offsetTop, 2 * row.offsetHeight];
    rows.scrollTop = Math.max(Math.min(rows.scrollTop, top - room), top + room - rows.clientHeight);
  } else if (asked("page") === "last") rows.scrollTop = rows.scrollHeight;
}

function revealMoment() {
  if (!asked("at")) return;
  one(".row[aria-current]")?.scrollIntoView({ block: "nearest" });
  const { top } = one("#moment").getBoundingClientRect();
  if (top > innerHeight - 160 || top < 0) one("#moment").scrollIntoView({ block: "start" });
}

// The words that were searched for may be far down in a box that scrolls, or only in the stored form.
function revealMark() {
  const mark = one(".event mark");
  if (!mark) return;
  const fold = mark.closest("details");
  if (fold) fold.open = true;
  mark.scrollIntoView({ block: "center" });
}

async function poll() {
  const [began, mine] = [performance.now(), turn];
  try {
    const news = document.hidden || moving ? null : await read(location.href, { "Runcard-Mark": document.body.dataset.mark });
    if (!news || mine !== turn) return;
    if (news.page.body.dataset.mark) await showPage(news.page, false);
    else one("#lost").hidden = false;
  } catch (error) {
    if (one("#lost").hidden) throw error;
  } finally {
    setTimeout(poll, Math.max(POLL_MS, 3 * (performance.now() - began))); // A long run is not read without a pause.
  }
}

// Keys.
async function step(by) {
  const items = all("[data-item]");
  const from = items.indexOf(one("#steps") ? one(".row[aria-current]") : document.activeElement);
  const next = from < 0 ? items.at(by > 0 ? 0 : -1) : items[from + by];
  if (!one("#steps")) return next?.focus();
  if (next) return choose(next).then(revealMoment);
  const beyond = one(by > 0 ? "a[rel=next]" : "a[rel=prev]");
  if (!beyond || moving) return;
  await go(beyond.href);
  await choose(all("[data-item]").at(by > 0 ? 0 : -1)).then(revealMoment);
}

let findingsSeen = 0;
const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  "]": () => one("a[rel=next]")?.click(),
  "[": () => one("a[rel=prev]")?.click(),
  n: () => {
    const links = all(".finding .events a:first-child");
    links[findingsSeen++ % links.length]?.click();
  },
  f: () => one("#follow")?.click(),
  x: () => document.activeElement.closest("tr")?.querySelector("input")?.click(),
  t: switchTheme,
  "/": () => one("#search").select(),
  "?": () => one("#keys").togglePopover(),
  Escape: () => (one(".facet[open] summary") ?? one("#now"))?.click(),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(KEYS, event.key) && !(event.key === "Escape" && one("#keys:popover-open"))) {
    event.preventDefault();
    KEYS[event.key]();
  }
});

addEventListener("click", (event) => {
  if (event.target.closest("#theme")) return switchTheme();
  if (!event.target.closest(".facet")) one(".facet[open]")?.removeAttribute("open");
  const link = event.target.closest("a[href]");
  if (!link || !one("#steps") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const address = new URL(link.getAttribute("href"), location.href);
  if (address.pathname !== location.pathname || address.hash) return;
  event.preventDefault();
  if (link.matches(".row")) choose(link).then(revealMoment);
  else if (link.closest("#steps")) go(address); // A filter or a page: the eye is on the list, and not on the step.
  else go(link.id === "now" ? one("#steps").dataset.now : address).then(revealMoment).then(revealMark); // It keeps the page and the filter.
});

// Filters. Typing in a menu narrows its choices, and the address names only the filters that are in use.
addEventListener("input", (event) => {
  if (!event.target.matches(".facet [type=search]")) return;
  for (const choice of all("label", event.target.closest(".facet"))) {
    choice.hidden = !one("input", choice).value.toLowerCase().includes(event.target.value.toLowerCase());
  }
});

addEventListener("submit", (event) => {
  if (event.target.id !== "filters") return;
  event.preventDefault();
  for (const typed of all(".facet:has(label:not([hidden]) :checked) [type=search]")) {
    if (all("input:checked", typed.closest(".facet")).some((box) => !box.defaultChecked)) typed.value = ""; // It only found them.
  }
  const query = new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value.trim())).toString();
  location.assign(query ? `/?${query}` : "/");
});

// Going back, a browser restores what was last typed and ticked, which is not what these rows were chosen by.
addEventListener("pageshow", (event) => {
  if (event.persisted) for (const form of all("form[autocomplete=off]")) form.reset();
  if (event.persisted) one(".facet[open]")?.removeAttribute("open");
  try {
    if (one("#filters") && !one(".mistake")) sessionStorage.runs = location.search;
    if (!one("#filters")) one("#to-runs").search = sessionStorage.runs ?? "";
  } catch {}
  all("[data-item]").find((item) => item.getAttribute("href") === history.state?.item)?.focus();
});

// The keyboard's row is kept with the page's entry in the history, for Back to find.
addEventListener("focusin", (event) => {
  if (event.target.matches("[data-item]:not(.row)")) history.replaceState({ item: event.target.getAttribute("href") }, "");
});

addEventListener("popstate", () => one("#steps") && go(location.href, false));

addEventListener("DOMContentLoaded", async () => {
  for (const region of all("[data-live]")) served.set(region, region.innerHTML.trim());
  if (document.body.dataset.mark) setTimeout(poll, POLL_MS);
  if (!one("#steps")) return revealMark();
  history.replaceState(null, "", one("#to-steps").pathname + location.search); // The run may have been named by a prefix.
  placeCursor();
  scrollRows();
  revealMoment();
  revealMark();
  for (const region of [one("#moment[data-load]"), one("#tests")]) {
    if (region) await loadInto(region, region.dataset.load);
  }
});
