"""A scene's picture, by Mitsuba 3. Its scalar variant is used, which needs neither LLVM nor a GPU."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from blicket.errors import BlicketError
from blicket.research.datasets.tabletop.camera import FOCAL_LENGTH, HEIGHT, WIDTH, Camera, Thing, placed
from blicket.research.datasets.tabletop.catalogue import COLORS, mesh

# Where CLEVR's lamps stand. Their aim and strength are fitted to the table in official pictures.
LAMPS = [
    ((6.45, -2.9, 4.26), (3.2, -1.2, 0), (23.0, 20.6, 17.0)),
    ((-4.67, -4.01, 3.01), (-2.9, -3.7, 0), (3.5, 4.1, 6.5)),
    ((-1.17, 2.65, 5.82), (0.2, 0.2, 0), (9.0, 9.0, 9.0)),
]
LAMP_JITTER = 1
SUN = (-11.66, 6.63, -25.82)
DAYLIGHT, SKY = 0.175, (0.01, 0.05)  # the total light of sun and sky on the table; the range of the sky's part
SUNLIGHT = math.pi * math.hypot(*SUN) / -SUN[2]  # the irradiance that lights the table as a sky of 1 does
# Samples per pixel. The table is smooth, so it gets few and is blurred.
TABLE_SAMPLES, OBJECT_SAMPLES = 4, 16
NOISE = (14, 40)  # grey levels from the median: below the first is noise, above the second is detail
RIM = 3  # pixels around an object that are rendered at its quality


def render(things: Sequence[Thing], draw: Random) -> Image.Image:
    mi, camera = _mitsuba(), Camera.of(things)
    parts = [_table(mi), *_lights(mi, draw), *(_solid(mi, thing, draw) for thing in things)]
    scene = mi.load_dict({"type": "scene", **{f"part{number}": part for number, part in enumerate(parts)}})
    integrator = mi.load_dict({"type": "path", "max_depth": 3})

    def window(x0: int, y0: int, x1: int, y1: int, samples: int) -> Image.Image:
        sensor = mi.load_dict(_sensor(mi, camera, x0, y0, x1, y1))
        light = mi.render(scene, sensor=sensor, integrator=integrator, spp=samples, seed=draw.getrandbits(16))
        return Image.fromarray(np.array(mi.util.convert_to_bitmap(light)))

    picture = window(0, 0, WIDTH, HEIGHT, TABLE_SAMPLES)
    for box in map(camera.box, things):
        x0, y0, x1, y1 = np.clip(np.add(box, (-RIM, -RIM, RIM, RIM)), 0, (WIDTH, HEIGHT) * 2).astype(int).tolist()
        picture.paste(window(x0, y0, x1, y1, OBJECT_SAMPLES), (x0, y0))
    return _denoised(picture, camera.mask(things) > 0)


def _denoised(picture: Image.Image, objects: np.ndarray) -> Image.Image:
    """A median filter that keeps highlights and corners. It treats both materials alike, or noise would mark metal."""
    median = picture.filter(ImageFilter.MedianFilter(5))
    difference = np.asarray(ImageChops.difference(picture, median)).max(-1)
    detail = np.clip((difference.astype(float) - NOISE[0]) / np.ptp(NOISE), 0, 1)
    sharp = Image.composite(picture, median, Image.fromarray((255 * detail).astype(np.uint8)))
    near = Image.fromarray(objects).convert("L").filter(ImageFilter.MaxFilter(2 * RIM - 1))
    return Image.composite(
        sharp.filter(ImageFilter.GaussianBlur(0.6)), median.filter(ImageFilter.GaussianBlur(1)), near
    )


def _mitsuba() -> Any:
    try:
        import mitsuba
    except ImportError:
        raise BlicketError('Rendering needs Mitsuba. In a clone of Blicket, run: pip install ".[render]"') from None
    mitsuba.set_variant("scalar_rgb")
    return mitsuba


def _rgb(value: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": np.broadcast_to(value, 3).astype(float).tolist()}


def _facing(mi: Any, position: Any, target: Any) -> Any:
    return mi.ScalarTransform4f().look_at([*map(float, position)], [*map(float, target)], [0, 0, 1])


def _sensor(mi: Any, camera: Camera, x0: int, y0: int, x1: int, y1: int) -> dict[str, Any]:
    crop = {"crop_offset_x": x0, "crop_offset_y": y0, "crop_width": x1 - x0, "crop_height": y1 - y0}
    return {
        "type": "perspective",
        "fov": math.degrees(2 * math.atan(WIDTH / 2 / FOCAL_LENGTH)),
        "to_world": _facing(mi, camera.position, (0, 0, 0)),
        "film": {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT, **crop, "rfilter": {"type": "box"}},
        "sampler": {"type": "ldsampler"},
    }


def _table(mi: Any) -> dict[str, Any]:
    paint = {"type": "diffuse", "reflectance": _rgb(0.8)}
    return {"type": "rectangle", "to_world": mi.ScalarTransform4f().scale(40), "bsdf": paint}


def _lights(mi: Any, draw: Random) -> list[dict[str, Any]]:
    sky = draw.uniform(*SKY)
    lights: list[dict[str, Any]] = [
        {"type": "constant", "radiance": _rgb(sky), "sampling_weight": 0},  # reached by rays, never sampled
        {"type": "directional", "direction": SUN, "irradiance": _rgb(SUNLIGHT * (DAYLIGHT - sky))},
    ]
    for position, target, intensity in LAMPS:
        shift = [draw.uniform(-LAMP_JITTER, LAMP_JITTER) for _ in range(3)]
        place = _facing(mi, np.add(position, shift), np.add(target, shift))
        lights.append(
            {"type": "spot", "to_world": place, "intensity": _rgb(intensity), "cutoff_angle": 90, "beam_width": 0}
        )
    return lights


def _solid(mi: Any, thing: Thing, draw: Random) -> Any:
    """An object's mesh. Materials vary around CLEVR's, so that a model does not overfit to this renderer."""
    color = np.divide(COLORS[thing["color"]], 255)
    if thing["material"] == "metal":
        surface = {
            "type": "roughconductor",
            "distribution": "ggx",
            "alpha": draw.uniform(0.07, 0.16),
            "specular_reflectance": _rgb(color),
        }
    else:
        sheen = draw.uniform(0.02, 0.08)
        matte = {"type": "diffuse", "reflectance": _rgb(color * draw.uniform(0.75, 0.95))}
        gloss = {"type": "roughconductor", "alpha": 0.45}
        surface = {"type": "blendbsdf", "weight": sheen, "matte": matte, "gloss": gloss}
    properties, faces, vertices = mi.Properties(), mesh(thing["shape"]).faces, placed(thing)
    properties["bsdf"] = mi.load_dict(surface)
    solid = mi.Mesh(thing["shape"], len(vertices), len(faces), has_vertex_normals=True, props=properties)
    buffers = mi.traverse(solid)
    buffers["vertex_positions"], buffers["faces"] = vertices.ravel().astype(np.float32), faces.ravel().astype(np.uint32)
    buffers.update()
    return solid
