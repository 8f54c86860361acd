// The list of predictions, and verdicts on them.
import { evidenceOf } from "./evidence.js";
import { setUpQueries } from "./query.js";
import { ask, byId, count, html, percent, warn } from "./shared.js";

const FILTERS = ["search", "predicate", "least", "most"];
const SECONDS_BETWEEN_LOOKS = 30;
const judgedHere = []; // for undo, latest last
let view, run, rows = [], total = 0, selected = 0;
let pending = Promise.resolve(); // keys take effect in order, however fast they come

function debounced(work, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => work().catch(warn), milliseconds);
  };
}

function inOrder(work) {
  pending = pending.then(work).catch(warn);
}

// A judged row stays where it is until the list is read again, though the server no longer counts it.
const stillListed = () => rows.filter(({ review }) => Boolean(review) === (view === "judged")).length;

async function list(more = false) {
  const wanted = Object.fromEntries(FILTERS.map((id) => [id, byId(id).value]));
  const page = await ask(`predictions?${new URLSearchParams({ ...wanted, show: view, offset: more ? stillListed() : 0 })}`);
  if (!more) [rows, selected] = [[], 0];
  const shown = new Set(rows.map(({ prediction }) => prediction));
  total = page.total + rows.length - stillListed();
  rows.push(...page.rows.filter(({ prediction }) => !shown.has(prediction)));
  byId("rows").replaceChildren(...rows.map(item));
  byId("count").textContent = total ? `${count(rows.length)} of ${count(total)}` : "Nothing here.";
  byId("more").hidden = rows.length >= total;
  select(selected, !more);
}

function item({ triple, labels, confidence, score, review }, at) {
  const figure = review?.verdict ?? (confidence ?? score).toFixed(2);
  const node = html("li", { id: `row-${at}`, role: "option", class: review?.verdict ?? "" },
    ...labels.map((text, end) => html("span", { title: triple[end], class: end === 1 ? "quiet" : "" }, text)),
    html("span", { class: "number" }, figure));
  node.onclick = () => inOrder(() => select(at));
  return node;
}

function select(at, scroll = true) {
  selected = Math.max(Math.min(at, rows.length - 1), 0);
  const row = rows[selected];
  byId("detail").hidden = !row;
  if (!row) return;
  byId("rows").querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  byId(`row-${selected}`).setAttribute("aria-selected", "true");
  if (scroll) byId(`row-${selected}`).scrollIntoView({ block: "nearest" });
  byId("rows").setAttribute("aria-activedescendant", `row-${selected}`);
  const [subject, predicate, object] = row.labels;
  byId("claim").replaceChildren(subject, html("span", { class: "quiet" }, ` ${predicate} `), object);
  byId("standing").replaceChildren(...standing(row));
  byId("terms").replaceChildren(...[...row.triple, row.prediction].map((iri) => html("dd", {}, iri)));
  byId("accept").disabled = row.review?.verdict === "accepted";
  byId("reject").disabled = row.review?.verdict === "rejected";
  byId("undo").disabled = !row.review && !judgedHere.length;
  byId("evidence").replaceChildren();
  showEvidence();
}

function standing({ confidence, score, review, first_seen, outside_domain, outside_range }) {
  const parts = [confidence === null ? "No confidence is claimed" : `Confidence ${confidence.toFixed(2)}`];
  if (first_seen) parts.push(`score ${score.toFixed(2)}`, `since ${first_seen.slice(0, 10)}`);
  if (review) parts.push(`${review.verdict} by ${review.reviewer} on ${review.time.slice(0, 10)}`);
  const warnings = [outside_domain && " The subject is outside the domain.", outside_range && " The object is outside the range."];
  return [`${parts.join(", ")}.`, html("span", { class: "warning" }, ...warnings.filter(Boolean))];
}

const showEvidence = debounced(async () => {
  const row = rows[selected];
  if (!row) return;
  row.evidence ??= await ask(`evidence?${new URLSearchParams({ prediction: row.prediction })}`);
  const panel = byId("evidence");
  if (row === rows[selected]) panel.replaceChildren(...evidenceOf(row.triple, row.evidence, panel.clientWidth));
}, 80);

async function move(steps) {
  if (selected + steps >= rows.length && rows.length < total) await list(true);
  select(selected + steps);
}

async function send(prediction, verdict) {
  const changed = await ask("verdict", { prediction, verdict, sampled: view === "sample" });
  warn(null);
  const at = rows.findIndex((row) => row.prediction === prediction);
  if (at >= 0) byId(`row-${at}`).replaceWith(item(Object.assign(rows[at], changed), at));
  lookSoon();
  return at;
}

async function judge(verdict) {
  const row = rows[selected];
  if (!row) return;
  await send(row.prediction, verdict);
  forget(row.prediction);
  judgedHere.push(row.prediction);
  await move(1);
}

function forget(prediction) {
  if (judgedHere.includes(prediction)) judgedHere.splice(judgedHere.indexOf(prediction), 1);
}

async function undo() {
  const prediction = rows[selected]?.review ? rows[selected].prediction : judgedHere.at(-1);
  if (!prediction) return;
  forget(prediction);
  const at = await send(prediction, null);
  await (at >= 0 ? select(at) : list());
}

async function look() {
  const { run: latest, open, accepted, rejected, predicates, sample } = await ask("overview");
  byId("totals").textContent = `${count(open)} to review · ${count(accepted)} accepted · ${count(rejected)} rejected`;
  byId("measured").textContent = !sample ? "" : `So far ${count(sample.accepted)} of ${count(sample.judged)} are right: `
    + `${percent(sample.precision)} (95% interval ${percent(sample.low)} to ${percent(sample.high)}).`;
  const menu = byId("predicate"), chosen = menu.value;
  if (document.activeElement !== menu) {
    menu.replaceChildren(html("option", { value: "" }, "All"),
      ...predicates.map(({ iri, label, open }) => html("option", { value: iri }, `${label} (${count(open)})`)));
    menu.value = predicates.some(({ iri }) => iri === chosen) ? chosen : "";
  }
  // The rows must not change under someone's fingers, so a new run is only announced.
  if (run && latest !== run) byId("totals").append(" · ", html("a", { href: "" }, "reload for the new run"));
  run ??= latest;
}

const lookSoon = debounced(look, 300);

function open() {
  view = ["sample", "judged", "query"].find((name) => location.hash === `#${name}`) ?? "open";
  for (const link of document.querySelectorAll("nav a")) {
    if (link.hash === `#${view}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  byId("querying").hidden = view !== "query";
  byId("review").hidden = view === "query";
  byId("filters").hidden = view === "sample";
  byId("sampling").hidden = view !== "sample";
  warn(null);
  if (view !== "query") return list();
}

const KEYS = {
  a: () => judge("accepted"), r: () => judge("rejected"), u: undo,
  j: () => move(1), ArrowDown: () => move(1), k: () => move(-1), ArrowUp: () => move(-1),
};

document.onkeydown = (event) => {
  if (view === "query" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" || event.key === "Enter") byId("rows").focus();
  } else if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key in KEYS) {
    event.preventDefault();
    // A key that is held down must not judge rows that nobody has seen.
    if (!event.repeat || !"aru".includes(event.key)) inOrder(KEYS[event.key]);
  }
};

for (const [id, key] of [["accept", "a"], ["reject", "r"], ["undo", "u"]]) byId(id).onclick = () => inOrder(KEYS[key]);
const listSoon = debounced(async () => inOrder(() => list()), 120);
for (const id of FILTERS) byId(id).addEventListener(id === "predicate" ? "change" : "input", listSoon);
byId("more").onclick = () => inOrder(() => list(true));
addEventListener("hashchange", () => inOrder(open));
addEventListener("resize", showEvidence);
setInterval(() => document.hidden || lookSoon(), 1000 * SECONDS_BETWEEN_LOOKS);
inOrder(look);
inOrder(open);
setUpQueries().catch(warn);
