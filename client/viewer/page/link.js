// The view, as the part of the page's address after the #.

/** @typedef {{scene: string | null, eye: Vector | null, target: Vector | null, tau: number | null}} Link */

/** @type {(text: string | null, count: number) => number[] | null} */
function parseNumbers(text, count) {
  const numbers = (text || '').split(',').map(parseFloat);
  return numbers.length === count && numbers.every((n) => Math.abs(n) < 1e30) ? numbers : null;
}

/**
 * What is missing or damaged is null.
 * @returns {Link}
 */
export function readLink() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const tau = parseNumbers(fields.get('tau'), 1);
  return {
    scene: fields.get('scene'),
    eye: /** @type {Vector | null} */ (parseNumbers(fields.get('eye'), 3)),
    target: /** @type {Vector | null} */ (parseNumbers(fields.get('target'), 3)),
    tau: tau && tau[0] >= 0 ? tau[0] : null,
  };
}

/** @type {(scene: string, rig: import('./rig.js').Rig, tau: number) => void} */
export function writeLink(scene, rig, tau) {
  // Enough decimals that no pixel moves, however far the scene is from its origin.
  const decimals = Math.max(0, Math.min(12, Math.ceil(6 - Math.log10(rig.distance))));
  const format = (/** @type {Vector} */ point) => point.map((n) => +n.toFixed(decimals)).join(',');
  history.replaceState(null, '', `#scene=${encodeURIComponent(scene)}` +
      `&eye=${format(rig.eye)}&target=${format(rig.target)}&tau=${tau}`);
}
