// Small things that the page's modules share.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export const byId = (id) => element(id, HTMLElement);

/**
 * Text only ever reaches the page this way.
 * @type {(id: string, text: string) => void}
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * The value of the checked one of these radio buttons.
 * @param {string} name
 */
export function chosen(name) {
  return /** @type {HTMLInputElement} */ (document.querySelector(`[name=${name}]:checked`)).value;
}

/** @type {(id: string, alpha?: boolean) => CanvasRenderingContext2D} */
export function canvasContext(id, alpha = true) {
  const context = element(id, HTMLCanvasElement).getContext('2d', {alpha});
  if (!context) throw new Error('this browser cannot draw on a canvas');
  return context;
}

/** @type {(name: string, contents: Blob) => void} */
export function download(name, contents) {
  const link = document.createElement('a');
  link.download = name;
  link.href = URL.createObjectURL(contents);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

let toastTimer = 0;

/**
 * Shows a line for a few seconds.
 * @param {string} text
 */
export function toast(text) {
  setText('toast', text);
  byId('toast').hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { byId('toast').hidden = true; }, 3500);
}
