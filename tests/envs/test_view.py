"""Images, videos, and the viewer in a real browser."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from ctypes.util import find_library

import numpy as np
import pytest
from imageio_ffmpeg import count_frames_and_secs
from PIL import Image

from any2track_algos.cli.main import main
from any2track_envs.view.looks import dressed_robot, find_meshes
from any2track_envs.view.recording import record
from tests.helpers import SHARED, forward, make, needs_shared, standing

needs_gl = pytest.mark.skipif(not find_library("OSMesa"), reason="needs libosmesa6")
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
RECORD = """
import gymnasium as gym, numpy as np, any2track_envs
env = gym.make("Any2Track-G1-Terrain-v0", render_mode="rgb_array")
env = gym.wrappers.RecordVideo(env, ".", episode_trigger=lambda _: True, disable_logger=True)
env.reset(seed=0)
for _ in range(3):
    env.step(np.zeros(29))
env.close()
envs = gym.make_vec("Any2Track-G1-Tracking-v0", 2, render_mode="rgb_array")
envs.reset(seed=0)
np.save("images.npy", envs.render())
envs.close()
"""


def python(*words, gl, cwd):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | {"MUJOCO_GL": gl}
    return subprocess.run([sys.executable, *words], cwd=cwd, env=environment, capture_output=True, text=True)


@needs_gl
def test_gymnasiums_record_video_and_a_batchs_images(tmp_path):
    assert (ended := python("-c", RECORD, gl="osmesa", cwd=tmp_path)).returncode == 0, ended.stderr
    assert count_frames_and_secs(next(tmp_path.glob("*.mp4")))[0] == 4
    first, second = np.load(tmp_path / "images.npy").astype(int)
    assert first.shape == (480, 640, 3)
    assert first[100:400, 220:420].min() < 70 < first[:, :100].min()  # the robot's dark parts are in the middle
    assert abs(first - second).mean() > 1


@needs_gl
def test_a_gif_of_a_motion_alone(tmp_path):
    words = ["play", "--clip", "jump", "--trim", "1", "1.4", "--video", "a.gif", "--size", "160", "120"]
    assert not python("-m", "any2track_algos.cli", *words, gl="osmesa", cwd=tmp_path).stderr
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.size, gif.info["duration"]) == (11, (160, 120), 40)


def test_an_mp4_of_an_odd_size_is_refused(tmp_path):
    with pytest.raises(ValueError, match="even width"):
        record(tmp_path / "a.mp4", [], None, (321, 240))


def test_without_opengl_the_error_says_what_to_install_and_no_file_is_left(tmp_path):
    ended = python("-m", "any2track_algos.cli", "play", "--video", "a.mp4", gl="glfw", cwd=tmp_path)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
    assert "libosmesa6" in ended.stderr
    assert not list(tmp_path.iterdir())


def test_a_human_gets_a_page_on_loopback(monkeypatch):
    opened = []
    monkeypatch.setattr("any2track_envs.view.rendering.open_browser", opened.append)
    env = make(render_mode="human")
    env.reset(seed=0)
    env.step(np.zeros(29))
    assert env.render() is None
    env.close()
    env.close()
    assert [url.rpartition(":")[0] for url in opened] == ["http://127.0.0.1"]


@needs_shared
def test_unitrees_meshes_stand_as_tall_as_a_g1(monkeypatch, tmp_path):
    monkeypatch.setenv("ANY2TRACK_MESHES", str(SHARED / "robot"))
    model = dressed_robot(find_meshes()).compile()
    data, heights = forward(standing()[0], model=model), []
    for geom in np.flatnonzero(model.geom_dataid >= 0):
        mesh = model.mesh(model.geom_dataid[geom])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        heights += [*(vertices @ data.geom_xmat[geom][6:] + data.geom_xpos[geom][2])]
    assert (min(heights), max(heights)) == pytest.approx((0, 1.31), abs=0.015)
    with pytest.raises(FileNotFoundError, match=r"has no pelvis\.STL"):
        dressed_robot(tmp_path)


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        (page := browser.new_page(viewport={"width": 900, "height": 600})).set_default_timeout(120_000)
        yield page
        browser.close()


def wait_for_robot(page, path):
    """Until dark parts show in the middle of the white scene."""
    for _ in range(60):
        page.screenshot(path=path)
        if (np.asarray(Image.open(path).convert("L"))[150:450, 350:520] < 70).sum() > 300:
            return
        page.wait_for_timeout(1000)
    pytest.fail("no robot was drawn")


def control(page, label):
    return (
        page.locator(f"label:has-text('{label}')")
        .locator("xpath=ancestor::div[.//input][1]")
        .locator("input:visible")
        .last
    )


def test_the_viewers_controls(page, exported, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    command = [sys.executable, "-m", "any2track_algos.cli", "play", exported, "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"MUJOCO_GL": "disable"}
    ) as server:
        try:
            page.goto(url := server.stdout.readline().split()[2])
            assert url.startswith("http://127.0.0.1:")
            expect(control(page, "Link error")).not_to_have_value("")
            control(page, "Playing").uncheck()
            wait_for_robot(page, tmp_path / "viewer.png")
            for label, option in ("Clip", "9. wave"), ("Ground", "Rough"):
                control(page, label).click()
                page.get_by_role("option", name=option).click()
            expect(control(page, "Seconds")).to_have_value("0")
            for label, value in ("Seconds", "6"), ("Payload", "15"), ("Push (m/s)", "4"):
                control(page, label).fill(value)
            page.screenshot(path=tmp_path / "changed.png")
            for _ in range(3):
                page.get_by_role("button", name="Push", exact=True).click()
            control(page, "Playing").check()
            expect(control(page, "Failures")).not_to_have_value("0")
        finally:
            page.goto("about:blank")
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(60)
            server.kill()
    assert server.returncode == 0


def test_a_replay_opens_with_no_server(page, tmp_path):
    path = tmp_path / "a.html"
    assert main(["play", "--clip", "wave", "--trim", "0", "1", "--video", str(path)]) == 0
    page.goto(path.as_uri())
    wait_for_robot(page, tmp_path / "replay.png")
    page.goto("about:blank")
