PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# Packages are installed uncompiled. If Python may not cache their bytecode, every process compiles PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup football demo docs kernels test test-full test-install test-ecosystem lint

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -c constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e ".[agents,sb3,sc2,dev]"
	$(BIN)/pip install --quiet --no-compile -c constraints.txt --no-deps pysc2
	touch $@

# Compiles Google Research Football into .venv, on Debian 12. Its own pins (gym<=0.21) no longer install.
FOOTBALL_DEBS := cmake g++ $(patsubst %,libboost-%1.74-dev,python thread system filesystem) \
	libsdl2-dev $(patsubst %,libsdl2-%-dev,image ttf gfx) libgl1-mesa-dev libegl1-mesa-dev
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

football: $(READY)
	$(SUDO) apt-get update -qq
	$(SUDO) apt-get install -qq --no-install-recommends $(FOOTBALL_DEBS)
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e ".[football]"
	PATH="$(CURDIR)/$(BIN):$$PATH" pip install --quiet --no-deps --no-build-isolation gfootball==2.10.2

demo: $(READY)
	$(BIN)/ptmc demo

docs: $(READY)
	$(BIN)/mkdocs build

# Compiles the largest kernels once, where each test process would otherwise compile them for itself.
kernels: $(READY)
	$(BIN)/python -c "import ptmc_envs; env = ptmc_envs.make('ptmc/SMACSim-3m'); env.reset(); env.step([1, 1, 1])"

test: kernels
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-full: kernels
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal --full

test-install: $(READY)
	$(BIN)/pytest tests/test_install.py --full

# Libraries whose pins conflict have an environment each. EPYMARL is the path of a checkout of EPyMARL.
test-ecosystem: $(READY) $(patsubst %,.venv-%/.ready,torchrl benchmarl rllib epymarl)
	$(BIN)/pytest --full $(patsubst %,tests/ecosystem/test_%.py,libraries pettingzoo smac sb3)
	.venv-torchrl/bin/pytest tests/ecosystem/test_torchrl.py
	.venv-benchmarl/bin/pytest tests/ecosystem/test_torchrl.py
	.venv-benchmarl/bin/pytest tests/ecosystem/test_benchmarl.py
	.venv-rllib/bin/pytest tests/ecosystem/test_rllib.py
	.venv-rllib/bin/pytest tests/studies/test_ray.py
	.venv-rllib/bin/pytest tests/envs tests/ecosystem/test_pettingzoo.py tests/ecosystem/test_smac.py
	.venv-epymarl/bin/pytest tests/ecosystem/test_epymarl.py

WITH_torchrl := -e ".[torchrl,dev]" torchrl==0.15.0 gymnasium==1.4.0
WITH_rllib := -e ".[agents,rllib,dev]" ray==2.61.0 gymnasium==1.2.2
WITH_epymarl := -e ".[epymarl,dev]" sacred==0.8.7 gymnasium==1.4.0
# BenchMARL also asks for torchvision and av, which must match torch's build and which only its videos need.
WITH_benchmarl := -e ".[torchrl,dev]" torchrl==0.11.1 gymnasium==1.4.0 hydra-core tqdm
ALONE_benchmarl := benchmarl==1.5.2

.venv-%/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	grep -v '^gymnasium==' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --no-compile -c $(@D)/constraints.txt torch==2.13.0 $(WITH_$*)
	$(if $(ALONE_$*),$(@D)/bin/pip install --quiet --no-compile --no-deps $(ALONE_$*))
	touch $@

# The benchmark needs an idle machine. ARGS="--help" lists its options.
.PHONY: bench
bench: $(READY) .venv-benchmarl/.ready .venv-smax/.peer
	$(BIN)/python -m benchmarks.speed $(ARGS)

.venv-smax/.peer:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile jaxmarl==0.2.0 jax==0.10.2 flax==0.12.8
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
