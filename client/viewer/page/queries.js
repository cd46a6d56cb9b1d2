// What the page asks the daemon about its scenes, besides live frames.

import {makeCamera} from './rig.js';
import {across, add, clamp, cross, fromPoint} from './vector.js';

// A ray is a view of one pixel, through a long lens from far behind its start, where the near plane
// is. From the start itself, perspective would smear the splats beside the ray across it.
const RAY_SETBACK = 1000;  // Times its `near`, of which the pixel then covers half.
const RAY_FOCAL = 2000, RAY_TAU = 1;
export const MOST_RAYS = 32;  // In one call, as the gateway has it.

/** @typedef {import('./session.js').Session} Session */

/**
 * The first page of the scenes that has any, or else the last.
 * @type {(session: Session, request: object) => Promise<SceneList>}
 */
export async function listScenes(session, request) {
  const {body: list} = await session.gateway.call('list', request);
  const more = list.scenes.length === 0 && list.next_page_token;
  return more ? listScenes(session, {...request, page_token: more}) : list;
}

/**
 * The surface at a place in a view, in pixels that need not be whole. It is at full detail, since
 * merged nodes lie off the surface.
 * @type {(session: Session, view: View, x: number, y: number) => Promise<Hit | null>}
 */
export async function pickSurface(session, view, x, y) {
  const {camera} = view, {cx, cy} = camera.pinhole;
  const column = clamp(Math.floor(x), 0, camera.width - 1), row = clamp(Math.floor(y), 0, camera.height - 1);
  const pinhole = {...camera.pinhole, cx: cx + column + 0.5 - x, cy: cy + row + 0.5 - y};
  const {body} = await session.gateway.call('point',
    {scene: session.sceneName, view: {...view, tau: 0, camera: {...camera, pinhole}}, x: column, y: row});
  return body.hit ? {point: fromPoint(body.point), id: body.id} : null;
}

/**
 * @type {(session: Session, fields: Pick<View, 'objects' | 'cut_outs'>,
 *   ...cast: Parameters<import('./walker.js').Cast>) => Promise<number[]>}
 */
export async function castRays(session, {objects, cut_outs: cutOuts}, rays, near, far) {
  const setback = RAY_SETBACK * near;
  const views = rays.map(({from, direction}) => {
    const right = across(direction), axes = [right, cross(direction, right), direction];
    const camera = makeCamera(add(from, direction, -setback), axes, RAY_FOCAL, 1, 1);
    return {camera, tau: RAY_TAU, near_plane: setback + near, far_plane: far && setback + far,
      cut_outs: cutOuts};
  });
  const {bytes} = await session.gateway.call('depth',
    {scene: session.sceneName, views, objects, region: {width: 1, height: 1}});
  const depths = new DataView(bytes.buffer, bytes.byteOffset);
  return rays.map((_, i) => (depths.getFloat32(4 * i, true) || Infinity) - setback);
}

/** @type {(session: Session, view: View) => Promise<Blob>} */
export async function renderPng(session, view) {
  const {bytes} = await session.gateway.call('render', {scene: session.sceneName, views: [view]});
  return new Blob([bytes], {type: 'image/png'});
}
