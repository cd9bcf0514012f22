# Each row changes one thing in the first.
title: Our guesses in St-EDNet's recipe, on streets
columns: [psnr_sequence, epe]
seeds: 2
rows:
  - {label: Baseline, config: small-scale/stednet-street-short}
  - {label: Vertical flips, config: small-scale/stednet-street-short, overrides: [train.augment.vflip=true]}
  - {label: Ten times the TV weight, config: small-scale/stednet-street-short, overrides: [loss.tv=0.005]}
  - {label: Crops half as wide, config: small-scale/stednet-street-short, overrides: ["train.crop=[64,32]", train.batch=6]}
  - {label: A third of the rate, config: small-scale/stednet-street-short, overrides: [train.lr=1e-3]}
