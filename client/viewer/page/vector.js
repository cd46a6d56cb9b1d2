// Vectors of three numbers.

/** @type {(point: Point) => Vector} */
export const fromPoint = ({x, y, z}) => [x, y, z];

/**
 * a + b × times.
 * @type {(a: Vector, b: Vector, times?: number) => Vector}
 */
export const add = (a, b, times = 1) =>
  [a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times];

/** @type {(a: Vector, b: Vector) => Vector} */
export const subtract = (a, b) => add(a, b, -1);

/** @type {(a: Vector, times: number) => Vector} */
export const scale = (a, times) => add([0, 0, 0], a, times);

/** @type {(a: Vector, b: Vector) => number} */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(a: Vector, b: Vector) => Vector} */
export const cross = (a, b) =>
  [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** @type {(a: Vector) => number} */
export const length = (a) => Math.hypot(...a);

/** @type {(a: Vector) => Vector} */
export const normalize = (a) => scale(a, 1 / length(a));
