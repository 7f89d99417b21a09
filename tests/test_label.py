"""Round the loop with a real MONAI Label server, over HTTP on loopback."""

import io
import os
import signal
import socket
import subprocess
import time

import numpy as np
import pytest
import requests
from helpers import BUNDLE, ROOT, TINY, call, jaccard, load, off_centre, save
from PIL import Image

import dermseg
from dermseg.datasets.practice import draw

pytestmark = pytest.mark.label


@pytest.fixture
def server(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "studies/plain.jpg", off_centre()[0])
    save(tmp_path / "studies/turned.JPG", off_centre()[0], exif=exif)
    for seed in range(5):
        save(tmp_path / f"studies/{seed}.bmp", draw(seed, (150, 200))[0])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        ROOT / ".venv-label/bin/python",
        ROOT / "tools/label.py",
        tmp_path / "studies",
        "--app",
        tmp_path / "app",
    ]
    process = subprocess.Popen([*command, "--port", str(port)], start_new_session=True)
    session = requests.Session()
    session.trust_env = False

    def ask(method, path, **options):
        response = session.request(method, f"http://127.0.0.1:{port}{path}", timeout=600, **options)
        assert response.ok, response.text
        return response

    try:
        for _ in range(240):
            assert process.poll() is None
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield ask
    finally:
        os.killpg(process.pid, signal.SIGKILL)


def test_list_infer_correct_train_and_infer_again(server, tmp_path):
    def infer(name):
        response = server("POST", "/infer/dermseg", params={"image": name, "output": "image"})
        return load(io.BytesIO(response.content)) > 0

    studies, served = tmp_path / "studies", tmp_path / "app/model/dermseg"
    listed = server("GET", "/datastore/", params={"output": "all"}, headers={"Origin": "http://elsewhere.invalid"})
    assert set(listed.json()["objects"]) == {"plain", "turned", *"01234"}
    assert "access-control-allow-origin" not in listed.headers

    shipped = dermseg.Segmenter("dsnet")
    first = infer("plain")
    assert jaccard(first, shipped(studies / "plain.jpg").mask) > 0.999
    assert jaccard(infer("turned"), shipped(studies / "turned.JPG").mask) > 0.999

    labels = {str(seed): draw(seed, (150, 200))[1] for seed in range(5)}
    labels |= {"plain": off_centre()[1], "turned": np.rot90(off_centre()[1], -1)}
    for name, mask in labels.items():
        content = save(tmp_path / "label.png", mask.astype(np.uint8)).read_bytes()
        server("PUT", "/datastore/label", params={"image": name, "tag": "final"}, files={"label": ("a.png", content)})

    for round_number in (1, 2):
        server("POST", "/train/dermseg", params={"run_sync": "true"}, json={"max_epochs": 1})
        trained = dermseg.Segmenter(served / f"runs/round-{round_number}/model.pt")(studies / "plain.jpg").mask
        assert jaccard(infer("plain"), trained) > 0.999 and not np.array_equal(trained, first)
    assert (served / "runs/original/model.json").read_bytes() == (BUNDLE / "models/model.json").read_bytes()
    assert call("train", studies, "-o", tmp_path / "run", *TINY).status == 0
