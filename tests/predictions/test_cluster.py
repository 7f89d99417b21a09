"""`predict --scheduler`, with a real Dask scheduler and two workers on 127.0.0.1."""

import json
import pickle
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BUNDLE, call, contents, rows, save

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.storage.model_files import version

pytest.importorskip("distributed", reason="needs the [cluster] extra")
LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
COUNT = 150


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def cluster(tmp_path):
    """The address, and the processes: the scheduler first."""
    file = tmp_path / "scheduler.json"
    worker = "worker", "--nthreads", "1", "--no-nanny"
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *LOCAL, "--scheduler-file", file],
            cwd=tmp_path,
            stderr=subprocess.DEVNULL,
        )
        for words in (("scheduler", "--port", "0"), worker, worker)
    ]
    try:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def results(folder):
    return {name: content for name, content in contents(folder).items() if not name.endswith(".jsonl")}


def test_a_cluster_gives_one_machines_masks_whatever_dies(cluster, tmp_path, monkeypatch):
    from distributed import Client

    address, (scheduler, worker, _) = cluster
    monkeypatch.chdir(save(tmp_path / "here/photos/0.jpg", draw(0, (60, 80))[0]).parents[1])
    for number in range(1, COUNT):
        save(tmp_path / f"here/photos/{number}.jpg", draw(number, (60, 80))[0])
    (tmp_path / "here/photos/empty.jpg").write_bytes(b"")
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)

    def predict_and_kill(out, process):
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(call, "predict", "photos", "-o", out, "--overlay", "--scheduler", address)
            wait_for(lambda: done.done() or any(out.glob("*.png")))
            process.kill()
            assert len(list(out.glob("*.png"))) < COUNT
            return done.result()

    assert call("predict", "photos", "-o", tmp_path / "alone", "--overlay").status == 1
    done = predict_and_kill(tmp_path / "worker", worker)
    assert done.err == "error: photos/empty.jpg: the file is empty\n"
    assert results(tmp_path / "worker") == results(tmp_path / "alone")
    assert (
        f"{COUNT} were done before" in call("predict", "photos", "-o", tmp_path / "worker", "--scheduler", address).out
    )

    done = predict_and_kill(tmp_path / "scheduler", scheduler)
    assert done.status == 1 and "lost the connection to the Dask scheduler" in done.err and "Traceback" not in done.err
    assert "were done before" in call("predict", "photos", "-o", tmp_path / "scheduler", "--overlay").out
    assert rows(tmp_path / "scheduler/lesions.csv") == rows(tmp_path / "alone/lesions.csv")


def test_a_wrong_address_is_a_wrong_call(tmp_path, monkeypatch):
    monkeypatch.setattr("dermseg.predictions.cluster.CONNECT_WITHIN", 0.3)
    photo = save(tmp_path / "a.jpg", draw(0, (60, 80))[0])
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = call("predict", photo, "-o", tmp_path / "out", "--scheduler", f"127.0.0.1:{silent.getsockname()[1]}")
    assert done.status == 2 and "found no Dask scheduler" in done.err and not (tmp_path / "out").exists()


def test_a_photo_that_kills_its_workers_fails_alone(cluster, tmp_path, monkeypatch):
    from distributed import Client, Future, KilledWorker

    submit, result, deadly = Client.submit, Future.result, set()

    def submit_and_note(client, *arguments, **options):
        future = submit(client, *arguments, **options)
        if any(task.path.endswith("/1.jpg") for task in arguments[-1].tasks):
            deadly.add(future.key)
        return future

    def result_or_death(future):
        if future.key in deadly:
            raise KilledWorker(future.key, None, 3)  # as the scheduler reports it after the last death
        return result(future)

    for number in range(20):
        save(tmp_path / f"photos/{number}.jpg", draw(number, (60, 80))[0])
    monkeypatch.setattr(Client, "submit", submit_and_note)
    monkeypatch.setattr(Future, "result", result_or_death)
    call("predict", tmp_path / "photos", "-o", tmp_path / "out", "--scheduler", cluster[0])
    assert [row["image"] for row in rows(tmp_path / "out/lesions.csv") if row["error"]] == ["1.jpg"]


def test_a_worker_loads_a_model_again_that_changed_at_its_path(tmp_path):
    from dermseg.predictions.cluster import segmenter_of

    path = tmp_path / "model.onnx"
    for name in ("lite", "spots"):
        shutil.copy(BUNDLE / f"models/{name}.onnx", path)
        here = dermseg.Segmenter(path)
        assert segmenter_of(pickle.dumps(here), (version(), here.label)).label == here.label
