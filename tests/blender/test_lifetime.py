import pytest

from support.blender_workers import STUBBORN, has_ended, write_backend


@pytest.mark.parametrize("ending", ["crashing", "closing", "loading another file"])
def test_blender_leaves_no_worker_behind(blender45, tmp_path, ending):
    """The worker ignores SIGTERM and has a child of its own."""

    def inside(ending, folder):
        import os
        import sys
        import time
        from pathlib import Path

        import bpy

        from support.in_blender import children, module

        bpy.ops.wm.save_as_mainfile(filepath=f"{folder}/other.blend", copy=True)
        tasks, own = module("tasks"), []
        tasks.state.blocks = False
        bpy.ops.platelock.solve(filepath=f"{folder}/plate.mp4")
        while not own:
            time.sleep(tasks.tick())
            (worker,) = children()
            own = Path(f"/proc/{worker}/task/{worker}/children").read_text().split()
        print("PIDS", worker, *own, flush=True)
        if ending == "crashing":
            os.kill(os.getpid(), 9)
        if ending == "closing":
            sys.exit()
        bpy.ops.wm.open_mainfile(filepath=f"{folder}/other.blend")
        time.sleep(600)

    environment = {"PLATELOCK_BACKEND": write_backend(tmp_path / "backend", STUBBORN)}
    with blender45.start(inside, env=environment, ending=ending, folder=tmp_path) as process:
        try:
            pids = next(line for line in process.stdout if line.startswith("PIDS")).split()[1:]
            assert [has_ended(pid) for pid in pids] == [True, True]
            assert ending != "loading another file" or process.poll() is None
        finally:
            process.kill()
