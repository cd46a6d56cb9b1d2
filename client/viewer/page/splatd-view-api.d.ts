// The API of <splatd-view>, which /splatd-view.js defines.

/** In the scene's coordinates. */
type Vector = [number, number, number];

interface Pose {
  eye: Vector;
  /** The point in the middle of the picture, which an orbit goes around. */
  target: Vector;
  /** In degrees, across the picture's shorter side. Left out, it stays as it is. */
  fov?: number;
}

interface TourStop extends Pose {
  /** To the next keyframe: from 0.1 to 3600, and 3 if left out. */
  seconds?: number;
}

/** Three rows. */
type Rotation = [Vector, Vector, Vector];

/**
 * A box that hides the splats whose centres are inside it, or with `outside` all the others. Where
 * several hide their outside, what is in any of them stays.
 */
interface CutOut {
  /** Of its centre. */
  position?: Vector;
  /** Its columns are the box's axes. */
  rotation?: Rotation;
  /** From side to side. */
  size: Vector;
  outside?: boolean;
}

/** Any scene that the link may see. Its point p lands at position + scale x rotation x p. */
interface PlacedObject {
  scene: string;
  /** What a pick says of it. */
  id?: number;
  position?: Vector;
  rotation?: Rotation;
  scale?: number;
  /** In its own axes, so they move with it. */
  cutOuts?: CutOut[];
}

interface Hit {
  point: Vector;
  /** Of the object that is there, or 0. */
  id: number;
}

type ViewMode = 'orbit' | 'fly' | 'walk';

/**
 * `sharp` is final at the detail asked for, and `limited` is final but held back by the daemon's
 * budgets. In those after it, the element shows a notice that says what is wrong.
 */
type ViewState = 'connecting' | 'refining' | 'sharp' | 'limited' |
  'offline' | 'not-answering' | 'full' | 'unauthorized' | 'expired' | 'no-scene' | 'failed';

interface SplatdViewEvents extends HTMLElementEventMap {
  /** The camera has moved, or the picture has changed size. */
  pose: CustomEvent<Required<Pose>>;
  /** A click, a tap or Enter, on this point or on nothing. Cancel it, and a walker stays put. */
  pick: CustomEvent<{ point: Vector | null; id: number }>;
  /** One of these has changed. */
  state: CustomEvent<{ state: ViewState; mode: ViewMode; playing: boolean }>;
}

interface SplatdViewElement extends HTMLElement {
  /** A link, as `splatctl share` prints it. It is also an attribute. */
  src: string;
  readonly state: ViewState;
  /** Null until the scene is known. One that is set before then applies then. */
  camera: Pose | null;
  mode: ViewMode;
  /** Whether the camera is gliding, walking or touring. */
  readonly moving: boolean;
  /** Back to the view that a shared link opens at, or else to the scene's home view. */
  home(): void;

  /** These two are copied as they are set and read, so set one again to change it. */
  objects: PlacedObject[];
  /** Of the scene. They leave the objects whole. */
  cutOuts: CutOut[];

  tour: TourStop[];
  /** Seconds from the tour's start. Setting it moves the camera there. */
  tourTime: number;
  readonly playing: boolean;
  play(): void;
  pause(): void;

  /** The surface under a place, in CSS pixels from the element's top left. */
  hit(x: number, y: number): Promise<Hit | null>;
  /** Just its point. */
  pick(x: number, y: number): Promise<Vector | null>;
  /** Where a point shows, in the same pixels, or null if it is behind the camera. */
  project(point: Vector): [number, number] | null;
  /** An exact PNG of the view. */
  screenshot(): Promise<Blob>;

  addEventListener<K extends keyof SplatdViewEvents>(
    type: K, listener: (event: SplatdViewEvents[K]) => void,
    options?: boolean | AddEventListenerOptions): void;
  addEventListener(
    type: string, listener: EventListenerOrEventListenerObject,
    options?: boolean | AddEventListenerOptions): void;
}

interface HTMLElementTagNameMap { 'splatd-view': SplatdViewElement }
