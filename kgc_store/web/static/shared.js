// Whatever comes from the store is set as text, never as markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (name, attributes, ...children) => filled(document.createElement(name), attributes, children);

export const svg = (name, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (number) => number.toLocaleString("en");

export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // A user name in the page's own URL must not reach fetch, which refuses it.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const response = await fetch(url, options).catch(() => {
    throw new Error("the server does not answer; is kgc serve still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function warn(error) {
  byId("message").hidden = !error;
  byId("message").textContent = error ? error.message[0].toUpperCase() + error.message.slice(1) : "";
}
