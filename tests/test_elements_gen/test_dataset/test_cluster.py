import time
from concurrent.futures import ThreadPoolExecutor

from cluster import cluster
from scenarios import small

from elements_gen import generate


def test_a_cluster_that_loses_a_worker_gives_the_digest_of_a_local_run(tmp_path):
    scenario, out = small({"splits": {"train": 40_000}}), tmp_path / "shared"
    with cluster(tmp_path, workers=2) as (address, workers), ThreadPoolExecutor(1) as thread:
        running = thread.submit(generate, scenario, out, scheduler=address, shard_rows=1000)
        while not running.done() and len(list(out.glob(".elements/*/task/*.json"))) < 4:
            time.sleep(0.005)
        workers[0].kill()
        assert not running.done()
        data = running.result(timeout=120)
    data.verify()
    assert data.digest == generate(scenario, tmp_path / "local").digest
