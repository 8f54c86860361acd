// The query box.
import { ask, byId, count, html, warn } from "./shared.js";

const FRACTION = /#(decimal|double|float)$/, NUMBER = /#(decimal|double|float|integer|int|long)$/;
let library = [];

function choose() {
  const chosen = library.find(({ name }) => name === byId("library").value);
  if (chosen) byId("text").value = chosen.text;
  const fields = (chosen?.parameters ?? []).map((name) => html("label", { class: "wide" }, name, html("input", { name })));
  byId("parameters").replaceChildren(...fields);
}

function cell(term, labels) {
  if (!term) return html("td", {});
  if (term.type === "uri") return html("td", { title: term.value }, labels[term.value]);
  const text = term.type === "triple" ? Object.values(term.value).map(({ value }) => value).join(" ") : term.value;
  const rounded = FRACTION.test(term.datatype) && Math.abs(text) >= 0.001 ? Number(text).toFixed(3) : text;
  return html("td", NUMBER.test(term.datatype) ? { class: "number", title: text } : {}, rounded);
}

async function run() {
  const fields = [...byId("parameters").querySelectorAll("input")].filter(({ value }) => value.trim());
  const values = Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()]));
  byId("answer").replaceChildren();
  byId("answered").textContent = "Running…";
  byId("run").disabled = true;
  try {
    show(await ask("query", { text: byId("text").value, values, library: Boolean(byId("library").value) }));
    warn(null);
  } catch (error) {
    byId("answered").textContent = "";
    warn(error);
  }
  byId("run").disabled = false;
}

function show({ head: { vars = [] }, boolean, rows, total, labels }) {
  const numeric = (name) => rows.some((row) => NUMBER.test(row[name]?.datatype));
  byId("answer").replaceChildren(
    html("tr", {}, ...vars.map((name) => html("th", numeric(name) ? { class: "number" } : {}, name))),
    ...rows.map((row) => html("tr", {}, ...vars.map((name) => cell(row[name], labels)))));
  const size = rows.length < total ? `The first ${count(rows.length)} of ${count(total)}` : count(total);
  byId("answered").textContent = boolean === undefined ? `${size} ${total === 1 ? "row" : "rows"}` : String(boolean);
}

export async function setUpQueries() {
  byId("library").onchange = choose;
  byId("run").onclick = run;
  byId("querying").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey || event.target.matches("input"))) run();
  };
  library = await ask("queries");
  byId("library").append(...library.map(({ name, purpose }) => html("option", { value: name }, `${name}: ${purpose}`)));
}
