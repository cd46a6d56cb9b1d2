// The messages of splatd/v1/render.proto, as far as the page reads them.

interface Point { x: number; y: number; z: number }
interface Rect { x: number; y: number; width: number; height: number }

interface Camera {
  width: number;
  height: number;
  position: Point;
  rotation: number[];
  pinhole: { fx: number; fy: number; cx: number; cy: number };
}

interface Scene {
  name: string;
  splats: number;
  bulk: { min: Point; max: Point };
  up: Point;
  home: Camera;
  near_plane: number;
}

interface SceneList {
  scenes: Scene[];
  next_page_token: string;
  default_tau: number;
  max_image_side: number;
  /** A daemon from before links leaves these false. */
  rights: { admin: boolean; share: boolean; link_expires: number };
}

interface View {
  camera: Camera;
  tau: number;
  near_plane: number;
  display: string;
  objects: object[];
  cut_outs: object[];
}

interface MemoryTier { used_bytes: number; budget_bytes: number }

interface FrameReport {
  converged: boolean;
  tau: number;
  tau_reached: number;
  pages_failed: number;
  splats_in_view: number;
  jpeg_quality: number;
  video_quantizer: number;
  timing: { draw_ms: number };
  memory?: { device: MemoryTier; arena: MemoryTier; host: MemoryTier };
}

interface FramePart {
  frame_number: number;
  pose_number: number;
  width: number;
  height: number;
  image?: { encoding: string };
  key_frame: boolean;
  rect?: Rect;
  runs: { first: number; count: number }[];
  tile_size: number;
  report?: FrameReport;
}
