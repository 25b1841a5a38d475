import argparse
import os
import platform
import secrets
import shutil
import subprocess
import sys

from benchmarks import batches, interfaces, kernels, service, training
from benchmarks.workload import SHIPPED_MODELS

PARTS = ("kernels", "service", "batches", "interfaces", "fhir", "files", "training")

parser = argparse.ArgumentParser(prog="make bench ARGS=...", description="Time impact-risk beside its peers.")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument(
    "--model", choices=SHIPPED_MODELS.names(), help="default: all in process, professional over HTTP"
)
parser.add_argument("--seconds", type=int, default=5, help="for each load test")
parser.add_argument(
    "--seed", type=int, default=secrets.randbelow(10**6), help="default: new patients each run"
)
arguments = parser.parse_args()
served = arguments.model or "professional"
if "service" in arguments.only and not shutil.which("wrk"):
    sys.exit("The load tests need wrk. Install it, or choose other parts with --only.")

machine = f"{os.cpu_count()} cores, {platform.machine()}"
print(f"{machine}, Python {platform.python_version()}, seed {arguments.seed}.")
if "kernels" in arguments.only:
    kernels.run([arguments.model] if arguments.model else SHIPPED_MODELS.names(), arguments.seed)
if "service" in arguments.only:
    service.run(served, arguments.seed, arguments.seconds)
if "batches" in arguments.only:
    batches.run(served, arguments.seed)
if "interfaces" in arguments.only:
    interfaces.run(served, arguments.seed)
for part in ("fhir", "files"):
    if part in arguments.only:
        print(f"\n### {part}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)
if "training" in arguments.only:
    training.run(served, arguments.seed)
