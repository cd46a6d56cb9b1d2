// A view's objects and cut-outs: from the element's properties to the protocol's messages.

import {MOST_RAYS} from './queries.js';

// Of the gateway's 256 KiB for a message, what is left beside the cameras.
const MOST_BYTES = 232 * 1024;

/** @type {(holds: boolean, name: string, kind: string) => void} */
function expect(holds, name, kind) {
  if (!holds) throw new TypeError(`${name} must be ${kind}`);
}

/** @type {(value: any, keys: string[], name: string) => void} */
function expectKeys(value, keys, name) {
  const isObject = typeof value === 'object' && value !== null;
  expect(isObject && Object.keys(value).every((key) => keys.includes(key)), name,
    `an object with no keys but ${keys.join(', ')}`);
}

/** @type {(vector: Vector, name: string) => Point} */
function toPoint(vector, name) {
  expect(Array.isArray(vector) && vector.length === 3 && vector.every(Number.isFinite), name, '[x, y, z]');
  const [x, y, z] = vector;
  return {x, y, z};
}

/** @type {(thing: {position?: Vector, rotation?: Rotation}, name: string) => object} */
function toPose({position = [0, 0, 0], rotation}, name) {
  const pose = {position: toPoint(position, `${name}.position`)};
  if (rotation === undefined) return pose;
  expect(Array.isArray(rotation) && rotation.length === 3, `${name}.rotation`, 'three rows');
  const rows = rotation.map((row, i) => toPoint(row, `${name}.rotation[${i}]`));
  return {...pose, rotation: rows.flatMap(({x, y, z}) => [x, y, z])};
}

/** @type {(cutOuts: CutOut[], owner: string) => object[]} */
function toCutOuts(cutOuts, owner) {
  expect(Array.isArray(cutOuts), `${owner}cutOuts`, 'a list');
  return cutOuts.map((box, i) => {
    const name = `${owner}cutOuts[${i}]`;
    expectKeys(box, ['position', 'rotation', 'size', 'outside'], name);
    const {size, outside = false} = box;
    expect(typeof outside === 'boolean', `${name}.outside`, 'true or false');
    return {...toPose(box, name), size: toPoint(size, `${name}.size`), outside};
  });
}

/** @type {(object: PlacedObject, index: number) => object} */
function toObject(object, index) {
  const name = `objects[${index}]`;
  expectKeys(object, ['scene', 'id', 'position', 'rotation', 'scale', 'cutOuts'], name);
  const {scene, id = 0, scale = 1, cutOuts = []} = object;
  expect(typeof scene === 'string' && scene !== '', `${name}.scene`, 'the name of a scene');
  expect(Number.isInteger(id) && id >= 0 && id < 2 ** 32, `${name}.id`, 'a whole number under 2 ** 32');
  expect(Number.isFinite(scale) && scale > 0, `${name}.scale`, 'a number above 0');
  return {scene, id, ...toPose(object, name), scale, cut_outs: toCutOuts(cutOuts, `${name}.`)};
}

/** @param {object[]} messages */
const bytesOf = (messages) => new TextEncoder().encode(JSON.stringify(messages)).length;

/** It never changes. Its constructor checks shapes and throws; the daemon checks the numbers. */
export class Arrangement {
  /** @param {PlacedObject[]} objects @param {CutOut[]} cutOuts */
  constructor(objects, cutOuts) {
    expect(Array.isArray(objects), 'objects', 'a list');
    /** The fields of a View. */
    this.fields = {objects: objects.map(toObject), cut_outs: toCutOuts(cutOuts, '')};
    // Each of a walker's rays has the cut-outs again.
    if (bytesOf(this.fields.objects) + MOST_RAYS * bytesOf(this.fields.cut_outs) > MOST_BYTES) {
      throw new RangeError(`${objects.length} objects and ${cutOuts.length} cutOuts are too many to send`);
    }
    this.json = JSON.stringify({objects, cutOuts});
  }

  /** @returns {{objects: PlacedObject[], cutOuts: CutOut[]}} A copy of what it was made of. */
  get given() {
    return JSON.parse(this.json);
  }
}
