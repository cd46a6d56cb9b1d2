// The camera: an eye, the point that it looks at, and a horizon that stays level.

import {add, cross, dot, fromPoint, length, normalize, scale, subtract} from './vector.js';

const STEEPEST = 89.5 * Math.PI / 180;

export class Rig {
  /**
   * Starts at the scene's home view.
   * @param {Scene} scene
   */
  constructor({home, bulk, up}) {
    this.up = normalize(fromPoint(up));
    /** @type {Vector} */
    const side = Math.abs(this.up[0]) < 0.9 ? [1, 0, 0] : [0, 1, 0];
    this.north = normalize(cross(this.up, side));
    this.east = cross(this.north, this.up);
    // The focal length over the picture's shorter side, so that an upright phone sees as much.
    this.zoom = home.pinhole.fy / Math.min(home.width, home.height);

    const diagonal = subtract(fromPoint(bulk.max), fromPoint(bulk.min));
    this.sceneSize = length(diagonal) || 1;
    this.eye = fromPoint(home.position);
    this.yaw = 0;
    this.pitch = 0;
    this.distance = 1;
    /** @type {Vector} */
    const forward = [home.rotation[2], home.rotation[5], home.rotation[8]];
    const toCentre = subtract(add(fromPoint(bulk.min), diagonal, 0.5), this.eye);
    this.lookAt(add(this.eye, forward, Math.max(dot(toCentre, forward), this.sceneSize / 20)));
  }

  /** Right, down and forward. */
  get axes() {
    const level = add(scale(this.north, Math.cos(this.yaw)), this.east, Math.sin(this.yaw));
    const forward = add(scale(level, Math.cos(this.pitch)), this.up, Math.sin(this.pitch));
    const right = cross(level, this.up);
    return [right, cross(forward, right), forward];
  }

  get target() {
    return add(this.eye, this.axes[2], this.distance);
  }

  /** @param {Vector} target */
  lookAt(target) {
    const offset = subtract(target, this.eye);
    const [north, east, up] = [this.north, this.east, this.up].map((axis) => dot(offset, axis));
    this.distance = length(offset) || this.distance;
    this.yaw = Math.atan2(east, north);
    this.pitch = 0;
    this.turn(0, Math.atan2(up, Math.hypot(north, east)));
  }

  /**
   * About the eye, in radians.
   * @type {(right: number, up: number) => void}
   */
  turn(right, up) {
    this.yaw += right;
    this.pitch = Math.max(-STEEPEST, Math.min(STEEPEST, this.pitch + up));
  }

  /**
   * The same, about the target.
   * @type {(right: number, up: number) => void}
   */
  orbit(right, up) {
    const target = this.target;
    this.turn(right, up);
    this.eye = add(target, this.axes[2], -this.distance);
  }

  /**
   * Moves eye and target along the axes, in units of the distance between them.
   * @param {Vector} by
   */
  slide(by) {
    this.axes.forEach((axis, i) => { this.eye = add(this.eye, axis, by[i] * this.distance); });
  }

  /**
   * Multiplies the distance to the target.
   * @param {number} factor
   */
  dolly(factor) {
    const target = this.target;
    const wanted = this.distance * factor;
    this.distance = Math.max(this.sceneSize * 1e-5, Math.min(this.sceneSize * 1e3, wanted));
    this.eye = add(target, this.axes[2], -this.distance);
  }

  /** @type {(width: number, height: number) => Camera} */
  camera(width, height) {
    const focal = this.zoom * Math.min(width, height);
    const [x, y, z] = this.eye;
    const axes = this.axes;
    return {
      width,
      height,
      position: {x, y, z},
      rotation: [0, 1, 2].flatMap((row) => axes.map((axis) => axis[row])),
      pinhole: {fx: focal, fy: focal, cx: width / 2, cy: height / 2},
    };
  }
}
