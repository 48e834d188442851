#!/bin/sh
# Trains zoo:generalist, in three stages of growing teams: sh benchmarks/train_generalist.sh [FOLDER]
# The result is FOLDER/3-large. docs/generalist.md explains the stages.
set -eu
out=${1:-runs/generalist}

stage() {
    name=$1
    shift
    ptmc train --algo mappo --env ptmc/SMACSim-Generated-v1 --seed 0 --out "$out/$name" "$@"
}

# An entry that a list holds twice is drawn twice as often.
every_kind_of_battle() {
    stage "$@" --least-entropy 0.4 --evals 10 --env-arg one_race=0.65 --env-arg episode_limit=150 \
        --env-arg min_allies=3 --env-arg min_difficulty=0.95 --env-arg max_difficulty=1.3 \
        --env-arg 'ally_types=["marine","marine","marine","stalker","stalker","stalker","zealot","zealot",
            "marauder","medivac","hydralisk","zergling","baneling","colossus"]' \
        --env-arg 'enemy_types=["marine","marine","zealot","zealot","zealot","zergling","zergling","stalker",
            "marauder","medivac","hydralisk","baneling","colossus","spine_crawler"]' \
        --env-arg 'starts=["facing","facing","facing","facing","facing","facing",
            "reflect","reflect","reflect","surround","surround","surround","scattered"]' \
        --env-arg 'terrains=["open","open","open","open","open","open","open","open","strip","strip","strip",
            "plateau","arena","corridor","octagon"]' \
        --env-arg 'enemy_behaviours=["hunt","hunt","attack_move"]'
}

stage 1-tiny --steps 400000 --network units --no-compass --layer-norm --width 64 --unit-width 32 \
    --lr 0.003 --gae-lambda 0.9 \
    --env-arg max_allies=4 --env-arg max_enemies=8 --env-arg min_difficulty=0.9 \
    --env-arg 'ally_types=["stalker","stalker","marine","marauder","zealot"]' \
    --env-arg 'enemy_types=["zealot","zealot","stalker","marine"]' \
    --env-arg 'starts=["facing"]' \
    --env-arg 'terrains=["open","strip","plateau"]'

every_kind_of_battle 2-small --steps 4000000 --init "$out/1-tiny" --lr 0.003 --lr-decay 0.8 \
    --env-arg max_allies=8 --env-arg max_enemies=14

every_kind_of_battle 3-large --steps 4000000 --init "$out/2-small" --lr 0.002 --epochs 2 \
    --env-arg max_allies=14 --env-arg like_stock=0.85
