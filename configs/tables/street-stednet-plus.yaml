# Each row changes one thing in the first, but subpixel needs matching. The last has all three.
title: Our additions to St-EDNet, on streets
columns: [psnr_sequence, epe, parameters]
seeds: 2
rows:
  - {label: Baseline, config: small-scale/stednet-street-short}
  - {label: Adam for Muon, config: small-scale/stednet-street-short, overrides: [train.optimizer=adam, train.lr=1e-3]}
  - {label: matching, config: small-scale/stednet-street-short, overrides: [model.matching=true]}
  - {label: matching and subpixel, config: small-scale/stednet-street-short, overrides: [model.matching=true, model.subpixel=true]}
  - {label: deconvolve, config: small-scale/stednet-street-short, overrides: [model.deconvolve=true]}
  - {label: "matching, subpixel and deconvolve", config: small-scale/stednet-street-short, overrides: [model.matching=true, model.subpixel=true, model.deconvolve=true]}
