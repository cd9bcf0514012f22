"""Scripts in processes of their own, forked from one that has imported torch, which takes long."""

import multiprocessing
import os
import runpy
import sys

_PATH = list(sys.path)  # before any test adds a folder of its own parts
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    ["torch._dynamo", "torch.utils.tensorboard", "cv2", "h5py", "numba", "scipy.optimize"]
)


def _run(arguments, environment, log, path):
    sys.path[:] = path
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    multiprocessing.set_start_method(None, force=True)  # for loader workers, as in a fresh Python
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


class Forked:
    """Like `subprocess.Popen` in a new session, with both streams going to the file `log`."""

    def __init__(self, arguments, environment, log):
        self.process = _SERVER.Process(target=_run, args=(arguments, environment, log, _PATH))
        self.process.start()
        self.pid = self.process.pid

    def poll(self):
        return self.process.exitcode

    def wait(self, timeout):
        self.process.join(timeout)
        return self.poll()
