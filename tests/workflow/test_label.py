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
from helpers import ROOT, jaccard, load, off_centre, save
from PIL import Image
from training_helpers import record, same_weights, train

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.networks.weights import ModelFile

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
        if process.poll() is None:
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

    def train_on(names, round_number):
        for name in names:
            file = "a.png", save(tmp_path / "label.png", labels[name].astype(np.uint8)).read_bytes()
            server("PUT", "/datastore/label", params={"image": name, "tag": "final"}, files={"label": file})
        server("POST", "/train/dermseg", params={"run_sync": "true"}, json={"max_epochs": 3})
        run = served / f"runs/round-{round_number}"
        assert jaccard(infer("plain"), dermseg.Segmenter(run / "model.pt")(studies / "plain.jpg").mask) > 0.999
        return record(run)["photos"]

    # The app's own split of one or two labels leaves nothing to validate on.
    assert train_on(["0"], 1)["training"] == ["0.bmp"]
    assert train_on(["1"], 2) == {"training": ["0.bmp"], "unlabelled": [], "validation": ["1.bmp"]}
    assert "0.bmp" in train_on(["2", "plain", "turned"], 3)["training"]
    assert not np.array_equal(infer("plain"), first)
    original, served_first = ModelFile(served / "runs/original"), ModelFile("dsnet")
    assert same_weights(original.weights, served_first.weights)

    # Two of the seven photos have no label yet.
    assert train(studies, tmp_path / "run", epochs=1).status == 0
    assert sum(map(len, record(tmp_path / "run")["photos"].values())) == 5
