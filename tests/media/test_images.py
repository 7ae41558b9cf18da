import io
import itertools
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

from reporting import Image, Video
from support import needs

RGB = np.random.default_rng(0).integers(0, 256, (5, 6, 3), dtype=np.uint8)
GREY = RGB[:, :, 0]
RGBA = np.dstack([RGB, GREY])


def pixels(item):
    return np.asarray(PIL.Image.open(item.path))


@pytest.mark.parametrize(
    ("data", "layout", "expected"),
    [
        (RGB, None, RGB),
        (RGBA, None, RGBA),
        (GREY, None, GREY),
        (GREY[None], None, GREY),
        (GREY.tolist(), None, GREY),
        (GREY > 99, None, (GREY > 99) * 255),
        (RGB.astype(np.int64), None, RGB),
        (RGB / 255, None, RGB),
        ((RGB / 255).astype(np.float16), None, RGB),
        (np.array([[1.0000001, -1e-7]]), None, [[255, 0]]),
        (np.array([[1.15, -0.1, 0.2]]), None, [[255, 0, 51]]),
        (np.array([[261, -4, 51]]), None, [[255, 0, 51]]),
        (RGB * 1.0, None, RGB),
        (RGB // 40, None, RGB // 40),
        ((GREY > 99).astype(np.int64), None, (GREY > 99) * 255),
        ((GREY > 99).astype(np.uint8), None, (GREY > 99) * 255),
        ((RGB > 99).astype(np.int32), None, (RGB > 99) * 255),
        (RGB.transpose(2, 0, 1).copy(), None, RGB),
        (RGB.transpose(2, 0, 1)[None], None, RGB),
        (RGB[::-1, ::2], None, RGB[::-1, ::2]),
        (RGB[:3, :3].transpose(2, 0, 1), "CHW", RGB[:3, :3]),
        (RGB.transpose(1, 0, 2), "whc", RGB),
        (PIL.Image.fromarray(RGB[:3, :3]), None, RGB[:3, :3]),
        (PIL.Image.fromarray(GREY).convert("P"), None, np.dstack([GREY] * 3)),
        (PIL.Image.fromarray(GREY.astype(np.uint16) * 257), None, GREY),
    ],
)
def test_each_form_of_a_picture_gives_its_pixels(stored, data, layout, expected):
    assert np.array_equal(pixels(stored(Image(data, layout=layout))), expected)


def test_torch_and_jax_in_any_dtype_and_with_a_graph(stored):
    needs("torch", "jax")
    import jax.numpy as jnp
    import torch

    tensor = torch.tensor(RGB / 255, requires_grad=True).permute(2, 0, 1)
    for data in (tensor, tensor.half(), tensor.to_sparse(), [tensor], jnp.asarray(RGB), jnp.asarray(RGB / 255)):
        assert np.array_equal(pixels(stored(Image(data))), RGB)
    for data in (tensor.bfloat16(), jnp.asarray(RGB / 255, jnp.bfloat16)):
        assert np.abs(pixels(stored(Image(data))) - RGB.astype(int)).max() <= 1
    assert "meta" in Image(tensor.to("meta")).problem


def test_a_batch_or_a_list_is_a_grid(stored):
    sheet = pixels(stored(Image(np.stack([RGB, RGB // 2, RGB // 3]))))
    assert sheet.shape == (12, 14, 3)
    assert np.array_equal(np.stack([sheet[:5, :6], sheet[:5, 8:], sheet[7:, :6]]), [RGB, RGB // 2, RGB // 3])
    assert pixels(stored(Image(np.stack([GREY] * 3), layout="NHW"))).shape == (12, 14)

    item = stored(Image([Image(GREY[:2], caption="cat"), PIL.Image.fromarray(RGBA)]))
    assert item.caption == "cat | -"
    assert np.array_equal(pixels(item)[:2, :6], np.dstack([GREY[:2]] * 3 + [np.full((2, 6), 255)]))
    assert np.array_equal(pixels(item)[:, 8:], RGBA)


@pytest.mark.parametrize("unlabelled", [255, -100])
def test_each_class_of_a_mask_has_a_colour_that_it_keeps(stored, unlabelled):
    colours = pixels(stored(Image(np.array([[*range(21), unlabelled]]))))[0].astype(int)
    assert min(np.abs(a - b).max() for a, b in itertools.combinations(colours, 2)) >= 20
    assert np.array_equal(pixels(stored(Image(np.array([[0, 5]], np.uint8))))[0], colours[[0, 5]])


def test_uint8_is_a_mask_if_it_has_flat_regions_and_else_a_dark_picture(stored):
    classes = np.array([[0, 15], [20, 255]]).repeat(8, 0).repeat(8, 1)
    assert np.array_equal(pixels(stored(Image(classes.astype(np.uint8)))), pixels(stored(Image(classes))))
    dark = np.random.default_rng(0).integers(0, 40, (16, 16), np.uint8)
    assert np.array_equal(pixels(stored(Image(dark))).reshape(16, 16, -1)[..., 0], dark)


@pytest.mark.parametrize("fps", [0.5, 7, 24, 30, 60, 240])
def test_a_video_lasts_as_long_as_its_frames_say(stored, fps):
    frames = [np.array([[n, 0]], np.uint8) for n in range(120)]
    gif = [frame.copy() for frame in PIL.ImageSequence.Iterator(PIL.Image.open(stored(Video(frames, fps=fps)).path))]
    assert min(frame.info["duration"] for frame in gif) >= 20
    assert sum(frame.info["duration"] for frame in gif) / 1000 == pytest.approx(120 / fps, abs=0.02)
    assert max(frame.convert("L").getpixel((0, 0)) for frame in gif) < 120  # no dark frame is taken for a mask


def test_a_figure_is_drawn(stored):
    from matplotlib.figure import Figure

    figure = Figure((2, 1), dpi=50, facecolor="red")
    drawn = pixels(stored(Image(figure)))
    assert drawn.shape == (50, 100, 3) and (drawn == (255, 0, 0)).all()


def test_a_file_keeps_its_format_if_browsers_show_it(stored):
    PIL.Image.fromarray(RGB).save("photo.dat", "JPEG")
    PIL.Image.fromarray(RGB).save("scan.tiff")
    photo = Path("photo.dat").read_bytes()
    for given in ("photo.dat", Path("photo.dat"), photo, io.BytesIO(photo)):
        item = stored(Image(given))
        assert (item.path.read_bytes(), item.mime_type, item.summary()) == (photo, "image/jpeg", "6x5")
    scan = stored(Image("scan.tiff"))
    assert scan.path.suffix == ".png" and np.array_equal(pixels(scan), RGB)


def test_frames_become_a_gif(stored):
    clip = np.stack([GREY, GREY // 2, GREY // 3, GREY // 4, GREY // 5])
    for frames in (clip, list(clip), clip[:, None] / 255, clip[None, :, None], map(PIL.Image.fromarray, clip)):
        item = stored(Video(list(frames) if isinstance(frames, map) else frames, fps=10))
        gif = PIL.Image.open(item.path)
        assert np.array_equal([np.asarray(frame.convert("L")) for frame in PIL.ImageSequence.Iterator(gif)], clip)
        assert (gif.info["duration"], item.summary()) == (100, "6x5, 5 frames")
    colours = np.zeros((2, 8, 8, 3), np.uint8)
    colours[0, ..., 0] = colours[1, ..., 2] = 255
    gif = PIL.Image.open(stored(Video(colours)).path)
    assert np.array_equal([np.asarray(frame.convert("RGB")) for frame in PIL.ImageSequence.Iterator(gif)], colours)
    assert stored(Video(b"\0\0\0\x18ftypmp42" + bytes(20))).mime_type == "video/mp4"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Image(np.zeros((3, 8, 3))), 'could be HWC or CHW. Say which, as in layout="CHW"'),
        (lambda: Image(np.zeros((7, 8, 9))), 'layout="NHW"'),
        (lambda: Image(np.zeros(8)), "its shape is (8,)"),
        (lambda: Image(RGB, layout="CHW"), "does not fit its shape (5, 6, 3)"),
        (lambda: Image(RGB, layout=3), "does not fit"),
        (lambda: Image(RGB / 50 - 2.1), "outside 0..1. Undo the normalization"),
        (lambda: Image(RGB / 255 - 0.5), "outside 0..1"),
        (lambda: Image(RGB.astype(int) * 2), "outside 0..255"),
        (lambda: Image([[0.5, np.nan]]), "NaN"),
        (lambda: Image(np.zeros((0, 8, 8, 3))), "it is empty"),
        (lambda: Image([]), "it is empty"),
        (lambda: Image(None), "it was given NoneType"),
        (lambda: Image([Image(RGB), Image(RGB / 50)]), "outside 0..1"),
        (lambda: Image("missing.png"), "cannot read missing.png (No such file"),
        (lambda: Image("."), "is not a file"),
        (lambda: Image(b"<svg onload='alert(1)'/>"), "not a valid image"),
        (lambda: Image(np.broadcast_to(np.uint8(0), (20_000, 20_000))), "the limit is 128 MiB"),
        (lambda: Video([GREY, GREY[:2]]), "differ in size"),
        (lambda: Video([GREY], fps=0), "fps=4"),
        (lambda: Video(b"<html>"), "none of the formats"),
    ],
)
def test_bad_input_raises_nothing_and_keeps_its_cause(make, words):
    assert words in make().problem
