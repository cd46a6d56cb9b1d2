from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CHANNEL_ALPHA: Channel
CHANNEL_COLOR: Channel
CHANNEL_DEPTH: Channel
CHANNEL_IDS: Channel
CHANNEL_NORMALS: Channel
CHANNEL_RANGE: Channel
CHANNEL_UNSPECIFIED: Channel
DEPTH_MODE_CENTER: DepthMode
DEPTH_MODE_EXPECTED: DepthMode
DEPTH_MODE_MEDIAN: DepthMode
DESCRIPTOR: _descriptor.FileDescriptor
DISPLAY_COLOR: Display
DISPLAY_DEPTH: Display
DISPLAY_DETAIL: Display
ENCODING_H264: Encoding
ENCODING_JPEG: Encoding
ENCODING_PNG: Encoding
ENCODING_RAW: Encoding
ENCODING_UNSPECIFIED: Encoding
LENS_MODEL_DIVISION: LensModel
LENS_MODEL_EQUIRECTANGULAR: LensModel
LENS_MODEL_EUCM: LensModel
LENS_MODEL_FISHEYE: LensModel
LENS_MODEL_FOV: LensModel
LENS_MODEL_FTHETA: LensModel
LENS_MODEL_FTHETA_INVERSE: LensModel
LENS_MODEL_LIDAR: LensModel
LENS_MODEL_OPENCV: LensModel
LENS_MODEL_ORTHOGRAPHIC: LensModel
LENS_MODEL_PINHOLE: LensModel
LENS_MODEL_POLYNOMIAL: LensModel
LENS_MODEL_THIN_PRISM_FISHEYE: LensModel
MEMORY_PLACE_DEVICE: MemoryPlace
MEMORY_PLACE_HOST: MemoryPlace
PIXEL_FORMAT_FLOAT32: PixelFormat
PIXEL_FORMAT_FLOAT32X3: PixelFormat
PIXEL_FORMAT_GRAY8: PixelFormat
PIXEL_FORMAT_RGB8: PixelFormat
PIXEL_FORMAT_UINT32: PixelFormat
PIXEL_FORMAT_UNSPECIFIED: PixelFormat

class Box(_message.Message):
    __slots__ = ["max", "min"]
    MAX_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    max: Vec3
    min: Vec3
    def __init__(self, min: _Optional[_Union[Vec3, _Mapping]] = ..., max: _Optional[_Union[Vec3, _Mapping]] = ...) -> None: ...

class Camera(_message.Message):
    __slots__ = ["end", "height", "lens", "pinhole", "position", "rotation", "width"]
    END_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    LENS_FIELD_NUMBER: _ClassVar[int]
    PINHOLE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    end: Pose
    height: int
    lens: Lens
    pinhole: Pinhole
    position: Vec3
    rotation: _containers.RepeatedScalarFieldContainer[float]
    width: int
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., position: _Optional[_Union[Vec3, _Mapping]] = ..., rotation: _Optional[_Iterable[float]] = ..., pinhole: _Optional[_Union[Pinhole, _Mapping]] = ..., lens: _Optional[_Union[Lens, _Mapping]] = ..., end: _Optional[_Union[Pose, _Mapping]] = ...) -> None: ...

class Color(_message.Message):
    __slots__ = ["blue", "green", "red"]
    BLUE_FIELD_NUMBER: _ClassVar[int]
    GREEN_FIELD_NUMBER: _ClassVar[int]
    RED_FIELD_NUMBER: _ClassVar[int]
    blue: float
    green: float
    red: float
    def __init__(self, red: _Optional[float] = ..., green: _Optional[float] = ..., blue: _Optional[float] = ...) -> None: ...

class CutOut(_message.Message):
    __slots__ = ["outside", "position", "rotation", "size"]
    OUTSIDE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    outside: bool
    position: Vec3
    rotation: _containers.RepeatedScalarFieldContainer[float]
    size: Vec3
    def __init__(self, position: _Optional[_Union[Vec3, _Mapping]] = ..., rotation: _Optional[_Iterable[float]] = ..., size: _Optional[_Union[Vec3, _Mapping]] = ..., outside: bool = ...) -> None: ...

class FrameReport(_message.Message):
    __slots__ = ["converged", "jpeg_quality", "memory", "pages_failed", "pages_in_view", "pages_missing", "splats_in_view", "tau", "tau_reached", "timing", "video_quantizer"]
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    JPEG_QUALITY_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    PAGES_FAILED_FIELD_NUMBER: _ClassVar[int]
    PAGES_IN_VIEW_FIELD_NUMBER: _ClassVar[int]
    PAGES_MISSING_FIELD_NUMBER: _ClassVar[int]
    SPLATS_IN_VIEW_FIELD_NUMBER: _ClassVar[int]
    TAU_FIELD_NUMBER: _ClassVar[int]
    TAU_REACHED_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    VIDEO_QUANTIZER_FIELD_NUMBER: _ClassVar[int]
    converged: bool
    jpeg_quality: int
    memory: MemoryUse
    pages_failed: int
    pages_in_view: int
    pages_missing: int
    splats_in_view: int
    tau: float
    tau_reached: float
    timing: Timing
    video_quantizer: int
    def __init__(self, converged: bool = ..., tau: _Optional[float] = ..., tau_reached: _Optional[float] = ..., splats_in_view: _Optional[int] = ..., pages_in_view: _Optional[int] = ..., pages_missing: _Optional[int] = ..., jpeg_quality: _Optional[int] = ..., timing: _Optional[_Union[Timing, _Mapping]] = ..., memory: _Optional[_Union[MemoryUse, _Mapping]] = ..., pages_failed: _Optional[int] = ..., video_quantizer: _Optional[int] = ...) -> None: ...

class GradientRequest(_message.Message):
    __slots__ = ["derivatives", "render"]
    DERIVATIVES_FIELD_NUMBER: _ClassVar[int]
    RENDER_FIELD_NUMBER: _ClassVar[int]
    derivatives: bytes
    render: RenderRequest
    def __init__(self, render: _Optional[_Union[RenderRequest, _Mapping]] = ..., derivatives: _Optional[bytes] = ...) -> None: ...

class GradientResponse(_message.Message):
    __slots__ = ["cameras", "objects"]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    cameras: _containers.RepeatedScalarFieldContainer[float]
    objects: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, cameras: _Optional[_Iterable[float]] = ..., objects: _Optional[_Iterable[float]] = ...) -> None: ...

class Image(_message.Message):
    __slots__ = ["data", "encoding", "format", "height", "width"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    encoding: Encoding
    format: PixelFormat
    height: int
    width: int
    def __init__(self, encoding: _Optional[_Union[Encoding, str]] = ..., format: _Optional[_Union[PixelFormat, str]] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Lens(_message.Message):
    __slots__ = ["beams", "cx", "cy", "field_of_view", "fx", "fy", "model", "terms"]
    BEAMS_FIELD_NUMBER: _ClassVar[int]
    CX_FIELD_NUMBER: _ClassVar[int]
    CY_FIELD_NUMBER: _ClassVar[int]
    FIELD_OF_VIEW_FIELD_NUMBER: _ClassVar[int]
    FX_FIELD_NUMBER: _ClassVar[int]
    FY_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    beams: _containers.RepeatedScalarFieldContainer[float]
    cx: float
    cy: float
    field_of_view: float
    fx: float
    fy: float
    model: LensModel
    terms: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, model: _Optional[_Union[LensModel, str]] = ..., fx: _Optional[float] = ..., fy: _Optional[float] = ..., cx: _Optional[float] = ..., cy: _Optional[float] = ..., terms: _Optional[_Iterable[float]] = ..., field_of_view: _Optional[float] = ..., beams: _Optional[_Iterable[float]] = ...) -> None: ...

class ListScenesRequest(_message.Message):
    __slots__ = ["filter", "name", "page_size", "page_token", "prefix"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    filter: str
    name: str
    page_size: int
    page_token: str
    prefix: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., prefix: _Optional[str] = ..., filter: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class ListScenesResponse(_message.Message):
    __slots__ = ["default_tau", "max_batch_views", "max_image_side", "next_page_token", "rights", "scenes"]
    DEFAULT_TAU_FIELD_NUMBER: _ClassVar[int]
    MAX_BATCH_VIEWS_FIELD_NUMBER: _ClassVar[int]
    MAX_IMAGE_SIDE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_FIELD_NUMBER: _ClassVar[int]
    SCENES_FIELD_NUMBER: _ClassVar[int]
    default_tau: float
    max_batch_views: int
    max_image_side: int
    next_page_token: str
    rights: Rights
    scenes: _containers.RepeatedCompositeFieldContainer[Scene]
    def __init__(self, scenes: _Optional[_Iterable[_Union[Scene, _Mapping]]] = ..., default_tau: _Optional[float] = ..., max_image_side: _Optional[int] = ..., max_batch_views: _Optional[int] = ..., rights: _Optional[_Union[Rights, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class LocateRequest(_message.Message):
    __slots__ = ["any_heading", "degrees", "distance", "guess", "photo", "photo_bytes", "refine_focal", "scene"]
    ANY_HEADING_FIELD_NUMBER: _ClassVar[int]
    DEGREES_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    GUESS_FIELD_NUMBER: _ClassVar[int]
    PHOTO_BYTES_FIELD_NUMBER: _ClassVar[int]
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    REFINE_FOCAL_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    any_heading: bool
    degrees: float
    distance: float
    guess: View
    photo: bytes
    photo_bytes: int
    refine_focal: bool
    scene: str
    def __init__(self, scene: _Optional[str] = ..., photo: _Optional[bytes] = ..., photo_bytes: _Optional[int] = ..., guess: _Optional[_Union[View, _Mapping]] = ..., degrees: _Optional[float] = ..., distance: _Optional[float] = ..., any_heading: bool = ..., refine_focal: bool = ...) -> None: ...

class LocateResponse(_message.Message):
    __slots__ = ["agreement", "camera", "converged", "covariance", "failure", "focal_sigma", "gain", "position_sigma", "residual", "rotation_sigma", "starts"]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    FOCAL_SIGMA_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    POSITION_SIGMA_FIELD_NUMBER: _ClassVar[int]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    ROTATION_SIGMA_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    agreement: float
    camera: Camera
    converged: bool
    covariance: _containers.RepeatedScalarFieldContainer[float]
    failure: str
    focal_sigma: float
    gain: float
    position_sigma: float
    residual: float
    rotation_sigma: float
    starts: int
    def __init__(self, camera: _Optional[_Union[Camera, _Mapping]] = ..., converged: bool = ..., failure: _Optional[str] = ..., residual: _Optional[float] = ..., agreement: _Optional[float] = ..., covariance: _Optional[_Iterable[float]] = ..., position_sigma: _Optional[float] = ..., rotation_sigma: _Optional[float] = ..., focal_sigma: _Optional[float] = ..., gain: _Optional[float] = ..., starts: _Optional[int] = ...) -> None: ...

class MemoryTier(_message.Message):
    __slots__ = ["budget_bytes", "used_bytes"]
    BUDGET_BYTES_FIELD_NUMBER: _ClassVar[int]
    USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    budget_bytes: int
    used_bytes: int
    def __init__(self, used_bytes: _Optional[int] = ..., budget_bytes: _Optional[int] = ...) -> None: ...

class MemoryUse(_message.Message):
    __slots__ = ["arena", "device", "host"]
    ARENA_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    arena: MemoryTier
    device: MemoryTier
    host: MemoryTier
    def __init__(self, device: _Optional[_Union[MemoryTier, _Mapping]] = ..., arena: _Optional[_Union[MemoryTier, _Mapping]] = ..., host: _Optional[_Union[MemoryTier, _Mapping]] = ...) -> None: ...

class Object(_message.Message):
    __slots__ = ["cut_outs", "id", "position", "rotation", "scale", "scene"]
    CUT_OUTS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    cut_outs: _containers.RepeatedCompositeFieldContainer[CutOut]
    id: int
    position: Vec3
    rotation: _containers.RepeatedScalarFieldContainer[float]
    scale: float
    scene: str
    def __init__(self, scene: _Optional[str] = ..., id: _Optional[int] = ..., position: _Optional[_Union[Vec3, _Mapping]] = ..., rotation: _Optional[_Iterable[float]] = ..., scale: _Optional[float] = ..., cut_outs: _Optional[_Iterable[_Union[CutOut, _Mapping]]] = ...) -> None: ...

class PassTime(_message.Message):
    __slots__ = ["ms", "name"]
    MS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ms: float
    name: str
    def __init__(self, name: _Optional[str] = ..., ms: _Optional[float] = ...) -> None: ...

class PickRequest(_message.Message):
    __slots__ = ["depth_mode", "scene", "view", "x", "y"]
    DEPTH_MODE_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    depth_mode: DepthMode
    scene: str
    view: View
    x: int
    y: int
    def __init__(self, scene: _Optional[str] = ..., view: _Optional[_Union[View, _Mapping]] = ..., x: _Optional[int] = ..., y: _Optional[int] = ..., depth_mode: _Optional[_Union[DepthMode, str]] = ...) -> None: ...

class PickResponse(_message.Message):
    __slots__ = ["alpha", "depth", "hit", "id", "point", "range"]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    HIT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    POINT_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    depth: float
    hit: bool
    id: int
    point: Vec3
    range: float
    def __init__(self, hit: bool = ..., depth: _Optional[float] = ..., point: _Optional[_Union[Vec3, _Mapping]] = ..., alpha: _Optional[float] = ..., range: _Optional[float] = ..., id: _Optional[int] = ...) -> None: ...

class Pinhole(_message.Message):
    __slots__ = ["cx", "cy", "fx", "fy"]
    CX_FIELD_NUMBER: _ClassVar[int]
    CY_FIELD_NUMBER: _ClassVar[int]
    FX_FIELD_NUMBER: _ClassVar[int]
    FY_FIELD_NUMBER: _ClassVar[int]
    cx: float
    cy: float
    fx: float
    fy: float
    def __init__(self, fx: _Optional[float] = ..., fy: _Optional[float] = ..., cx: _Optional[float] = ..., cy: _Optional[float] = ...) -> None: ...

class Pose(_message.Message):
    __slots__ = ["position", "rotation"]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    position: Vec3
    rotation: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, position: _Optional[_Union[Vec3, _Mapping]] = ..., rotation: _Optional[_Iterable[float]] = ...) -> None: ...

class Rect(_message.Message):
    __slots__ = ["height", "width", "x", "y"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    height: int
    width: int
    x: int
    y: int
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ...) -> None: ...

class RenderRequest(_message.Message):
    __slots__ = ["arrays", "channels", "depth_mode", "encoding", "jpeg_quality", "objects", "region", "scene", "views"]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    DEPTH_MODE_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    JPEG_QUALITY_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    arrays: ViewArrays
    channels: _containers.RepeatedScalarFieldContainer[Channel]
    depth_mode: DepthMode
    encoding: Encoding
    jpeg_quality: int
    objects: _containers.RepeatedCompositeFieldContainer[Object]
    region: Rect
    scene: str
    views: _containers.RepeatedCompositeFieldContainer[View]
    def __init__(self, scene: _Optional[str] = ..., views: _Optional[_Iterable[_Union[View, _Mapping]]] = ..., channels: _Optional[_Iterable[_Union[Channel, str]]] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., jpeg_quality: _Optional[int] = ..., depth_mode: _Optional[_Union[DepthMode, str]] = ..., region: _Optional[_Union[Rect, _Mapping]] = ..., objects: _Optional[_Iterable[_Union[Object, _Mapping]]] = ..., arrays: _Optional[_Union[ViewArrays, _Mapping]] = ...) -> None: ...

class RenderResponse(_message.Message):
    __slots__ = ["region", "report", "tiles", "view_index"]
    REGION_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    TILES_FIELD_NUMBER: _ClassVar[int]
    VIEW_INDEX_FIELD_NUMBER: _ClassVar[int]
    region: Rect
    report: ViewReport
    tiles: _containers.RepeatedCompositeFieldContainer[Tile]
    view_index: int
    def __init__(self, view_index: _Optional[int] = ..., region: _Optional[_Union[Rect, _Mapping]] = ..., tiles: _Optional[_Iterable[_Union[Tile, _Mapping]]] = ..., report: _Optional[_Union[ViewReport, _Mapping]] = ...) -> None: ...

class RenderSettings(_message.Message):
    __slots__ = ["backend", "content_hash", "objects_hash", "precision", "sh_degree", "tau", "version"]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CONTENT_HASH_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_HASH_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    SH_DEGREE_FIELD_NUMBER: _ClassVar[int]
    TAU_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    backend: str
    content_hash: str
    objects_hash: str
    precision: str
    sh_degree: int
    tau: float
    version: str
    def __init__(self, content_hash: _Optional[str] = ..., version: _Optional[str] = ..., backend: _Optional[str] = ..., precision: _Optional[str] = ..., sh_degree: _Optional[int] = ..., tau: _Optional[float] = ..., objects_hash: _Optional[str] = ...) -> None: ...

class Rights(_message.Message):
    __slots__ = ["admin", "link_expires", "share"]
    ADMIN_FIELD_NUMBER: _ClassVar[int]
    LINK_EXPIRES_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    admin: bool
    link_expires: int
    share: bool
    def __init__(self, admin: bool = ..., share: bool = ..., link_expires: _Optional[int] = ...) -> None: ...

class Ring(_message.Message):
    __slots__ = ["bytes", "gpu_uuid", "socket", "ticket"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    GPU_UUID_FIELD_NUMBER: _ClassVar[int]
    SOCKET_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    gpu_uuid: bytes
    socket: str
    ticket: bytes
    def __init__(self, socket: _Optional[str] = ..., ticket: _Optional[bytes] = ..., bytes: _Optional[int] = ..., gpu_uuid: _Optional[bytes] = ...) -> None: ...

class RingRequest(_message.Message):
    __slots__ = ["place", "slot_bytes", "slots"]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    SLOT_BYTES_FIELD_NUMBER: _ClassVar[int]
    place: MemoryPlace
    slot_bytes: int
    slots: int
    def __init__(self, place: _Optional[_Union[MemoryPlace, str]] = ..., slots: _Optional[int] = ..., slot_bytes: _Optional[int] = ...) -> None: ...

class Scene(_message.Message):
    __slots__ = ["bounds", "bulk", "closed", "content_hash", "file_bytes", "home", "name", "near_plane", "nodes", "pages", "sh_degree", "splats", "up"]
    BOUNDS_FIELD_NUMBER: _ClassVar[int]
    BULK_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    CONTENT_HASH_FIELD_NUMBER: _ClassVar[int]
    FILE_BYTES_FIELD_NUMBER: _ClassVar[int]
    HOME_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEAR_PLANE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    PAGES_FIELD_NUMBER: _ClassVar[int]
    SH_DEGREE_FIELD_NUMBER: _ClassVar[int]
    SPLATS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    bounds: Box
    bulk: Box
    closed: bool
    content_hash: str
    file_bytes: int
    home: Camera
    name: str
    near_plane: float
    nodes: int
    pages: int
    sh_degree: int
    splats: int
    up: Vec3
    def __init__(self, name: _Optional[str] = ..., content_hash: _Optional[str] = ..., splats: _Optional[int] = ..., nodes: _Optional[int] = ..., pages: _Optional[int] = ..., sh_degree: _Optional[int] = ..., file_bytes: _Optional[int] = ..., bounds: _Optional[_Union[Box, _Mapping]] = ..., bulk: _Optional[_Union[Box, _Mapping]] = ..., up: _Optional[_Union[Vec3, _Mapping]] = ..., home: _Optional[_Union[Camera, _Mapping]] = ..., near_plane: _Optional[float] = ..., closed: bool = ...) -> None: ...

class ShareRequest(_message.Message):
    __slots__ = ["scene", "seconds"]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    scene: str
    seconds: int
    def __init__(self, scene: _Optional[str] = ..., seconds: _Optional[int] = ...) -> None: ...

class ShareResponse(_message.Message):
    __slots__ = ["expires", "token"]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    expires: int
    token: str
    def __init__(self, token: _Optional[str] = ..., expires: _Optional[int] = ...) -> None: ...

class SharedBatch(_message.Message):
    __slots__ = ["height", "settings", "slot", "splats_in_view", "tensors", "timing", "views", "width"]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    SPLATS_IN_VIEW_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    height: int
    settings: RenderSettings
    slot: int
    splats_in_view: _containers.RepeatedScalarFieldContainer[int]
    tensors: _containers.RepeatedCompositeFieldContainer[Tensor]
    timing: Timing
    views: int
    width: int
    def __init__(self, slot: _Optional[int] = ..., views: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., tensors: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., splats_in_view: _Optional[_Iterable[int]] = ..., settings: _Optional[_Union[RenderSettings, _Mapping]] = ..., timing: _Optional[_Union[Timing, _Mapping]] = ...) -> None: ...

class SharedRequest(_message.Message):
    __slots__ = ["open", "release", "render"]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    RENDER_FIELD_NUMBER: _ClassVar[int]
    open: RingRequest
    release: _containers.RepeatedScalarFieldContainer[int]
    render: RenderRequest
    def __init__(self, open: _Optional[_Union[RingRequest, _Mapping]] = ..., release: _Optional[_Iterable[int]] = ..., render: _Optional[_Union[RenderRequest, _Mapping]] = ...) -> None: ...

class SharedResponse(_message.Message):
    __slots__ = ["batch", "ring"]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    RING_FIELD_NUMBER: _ClassVar[int]
    batch: SharedBatch
    ring: Ring
    def __init__(self, ring: _Optional[_Union[Ring, _Mapping]] = ..., batch: _Optional[_Union[SharedBatch, _Mapping]] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["channel", "format", "offset"]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    channel: Channel
    format: PixelFormat
    offset: int
    def __init__(self, channel: _Optional[_Union[Channel, str]] = ..., format: _Optional[_Union[PixelFormat, str]] = ..., offset: _Optional[int] = ...) -> None: ...

class Tile(_message.Message):
    __slots__ = ["channel", "image", "rect"]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    RECT_FIELD_NUMBER: _ClassVar[int]
    channel: Channel
    image: Image
    rect: Rect
    def __init__(self, channel: _Optional[_Union[Channel, str]] = ..., rect: _Optional[_Union[Rect, _Mapping]] = ..., image: _Optional[_Union[Image, _Mapping]] = ...) -> None: ...

class TileRun(_message.Message):
    __slots__ = ["count", "first"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    count: int
    first: int
    def __init__(self, first: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class Timing(_message.Message):
    __slots__ = ["draw_ms", "encode_ms", "passes", "queue_ms"]
    DRAW_MS_FIELD_NUMBER: _ClassVar[int]
    ENCODE_MS_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    QUEUE_MS_FIELD_NUMBER: _ClassVar[int]
    draw_ms: float
    encode_ms: float
    passes: _containers.RepeatedCompositeFieldContainer[PassTime]
    queue_ms: float
    def __init__(self, queue_ms: _Optional[float] = ..., draw_ms: _Optional[float] = ..., encode_ms: _Optional[float] = ..., passes: _Optional[_Iterable[_Union[PassTime, _Mapping]]] = ...) -> None: ...

class Vec3(_message.Message):
    __slots__ = ["x", "y", "z"]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Z_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    z: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., z: _Optional[float] = ...) -> None: ...

class View(_message.Message):
    __slots__ = ["background", "camera", "cut_outs", "display", "far_plane", "morph", "near_plane", "objects", "samples", "tau"]
    BACKGROUND_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    CUT_OUTS_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_FIELD_NUMBER: _ClassVar[int]
    FAR_PLANE_FIELD_NUMBER: _ClassVar[int]
    MORPH_FIELD_NUMBER: _ClassVar[int]
    NEAR_PLANE_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    TAU_FIELD_NUMBER: _ClassVar[int]
    background: Color
    camera: Camera
    cut_outs: _containers.RepeatedCompositeFieldContainer[CutOut]
    display: Display
    far_plane: float
    morph: bool
    near_plane: float
    objects: _containers.RepeatedCompositeFieldContainer[Object]
    samples: int
    tau: float
    def __init__(self, camera: _Optional[_Union[Camera, _Mapping]] = ..., tau: _Optional[float] = ..., morph: bool = ..., near_plane: _Optional[float] = ..., far_plane: _Optional[float] = ..., background: _Optional[_Union[Color, _Mapping]] = ..., display: _Optional[_Union[Display, str]] = ..., samples: _Optional[int] = ..., objects: _Optional[_Iterable[_Union[Object, _Mapping]]] = ..., cut_outs: _Optional[_Iterable[_Union[CutOut, _Mapping]]] = ...) -> None: ...

class ViewArrays(_message.Message):
    __slots__ = ["count", "intrinsics", "object_positions", "object_rotations", "object_scales", "positions", "rotations", "view"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    INTRINSICS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_ROTATIONS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_SCALES_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    ROTATIONS_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    count: int
    intrinsics: bytes
    object_positions: bytes
    object_rotations: bytes
    object_scales: bytes
    positions: bytes
    rotations: bytes
    view: View
    def __init__(self, view: _Optional[_Union[View, _Mapping]] = ..., count: _Optional[int] = ..., positions: _Optional[bytes] = ..., rotations: _Optional[bytes] = ..., intrinsics: _Optional[bytes] = ..., object_positions: _Optional[bytes] = ..., object_rotations: _Optional[bytes] = ..., object_scales: _Optional[bytes] = ...) -> None: ...

class ViewReport(_message.Message):
    __slots__ = ["empty_reason", "settings", "splats_in_view", "timing"]
    EMPTY_REASON_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SPLATS_IN_VIEW_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    empty_reason: str
    settings: RenderSettings
    splats_in_view: int
    timing: Timing
    def __init__(self, splats_in_view: _Optional[int] = ..., settings: _Optional[_Union[RenderSettings, _Mapping]] = ..., timing: _Optional[_Union[Timing, _Mapping]] = ..., empty_reason: _Optional[str] = ...) -> None: ...

class WatchOptions(_message.Message):
    __slots__ = ["accepts_video", "channels", "depth_mode", "encoding", "final_encoding", "fixed_quality", "jpeg_quality", "max_bits_per_second", "recording_fps", "scene", "still_tau", "whole_frames"]
    ACCEPTS_VIDEO_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    DEPTH_MODE_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FINAL_ENCODING_FIELD_NUMBER: _ClassVar[int]
    FIXED_QUALITY_FIELD_NUMBER: _ClassVar[int]
    JPEG_QUALITY_FIELD_NUMBER: _ClassVar[int]
    MAX_BITS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    RECORDING_FPS_FIELD_NUMBER: _ClassVar[int]
    SCENE_FIELD_NUMBER: _ClassVar[int]
    STILL_TAU_FIELD_NUMBER: _ClassVar[int]
    WHOLE_FRAMES_FIELD_NUMBER: _ClassVar[int]
    accepts_video: bool
    channels: _containers.RepeatedScalarFieldContainer[Channel]
    depth_mode: DepthMode
    encoding: Encoding
    final_encoding: Encoding
    fixed_quality: bool
    jpeg_quality: int
    max_bits_per_second: int
    recording_fps: float
    scene: str
    still_tau: float
    whole_frames: bool
    def __init__(self, scene: _Optional[str] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., jpeg_quality: _Optional[int] = ..., final_encoding: _Optional[_Union[Encoding, str]] = ..., max_bits_per_second: _Optional[int] = ..., fixed_quality: bool = ..., whole_frames: bool = ..., accepts_video: bool = ..., recording_fps: _Optional[float] = ..., still_tau: _Optional[float] = ..., channels: _Optional[_Iterable[_Union[Channel, str]]] = ..., depth_mode: _Optional[_Union[DepthMode, str]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ["ack_frame_number", "key_frame", "options", "pose_number", "view"]
    ACK_FRAME_NUMBER_FIELD_NUMBER: _ClassVar[int]
    KEY_FRAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    POSE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    ack_frame_number: int
    key_frame: bool
    options: WatchOptions
    pose_number: int
    view: View
    def __init__(self, options: _Optional[_Union[WatchOptions, _Mapping]] = ..., view: _Optional[_Union[View, _Mapping]] = ..., pose_number: _Optional[int] = ..., ack_frame_number: _Optional[int] = ..., key_frame: bool = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ["frame_number", "height", "image", "key_frame", "pose_number", "rect", "report", "runs", "tile_size", "tiles", "width"]
    FRAME_NUMBER_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    KEY_FRAME_FIELD_NUMBER: _ClassVar[int]
    POSE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    RECT_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    TILES_FIELD_NUMBER: _ClassVar[int]
    TILE_SIZE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    frame_number: int
    height: int
    image: Image
    key_frame: bool
    pose_number: int
    rect: Rect
    report: FrameReport
    runs: _containers.RepeatedCompositeFieldContainer[TileRun]
    tile_size: int
    tiles: _containers.RepeatedCompositeFieldContainer[Tile]
    width: int
    def __init__(self, frame_number: _Optional[int] = ..., pose_number: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., image: _Optional[_Union[Image, _Mapping]] = ..., rect: _Optional[_Union[Rect, _Mapping]] = ..., runs: _Optional[_Iterable[_Union[TileRun, _Mapping]]] = ..., tile_size: _Optional[int] = ..., report: _Optional[_Union[FrameReport, _Mapping]] = ..., key_frame: bool = ..., tiles: _Optional[_Iterable[_Union[Tile, _Mapping]]] = ...) -> None: ...

class LensModel(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Display(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PixelFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Channel(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class DepthMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class MemoryPlace(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
