export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;

// Strings become text nodes, so nothing that a user wrote is ever read as markup.
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Start it again, then reload this page.");
  });
  if (response.status === 404) throw new Error("The server was restarted. Reload this page.");
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail[0]?.msg ?? body.detail);
  return body;
}
