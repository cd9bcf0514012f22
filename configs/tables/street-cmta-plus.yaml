# Each row changes one thing in the first.
title: Our additions to CMTA, on handheld streets
columns: [psnr, ssim, parameters]
seeds: 2
rows:
  - {label: Baseline, config: small-scale/cmta-handheld-short}
  - {label: Muon for Adam, config: small-scale/cmta-handheld-short, overrides: [train.optimizer=muon, train.lr=3e-3]}
  - {label: merge, config: small-scale/cmta-handheld-short, overrides: [model.merge=true]}
  - {label: log_residual, config: small-scale/cmta-handheld-short, overrides: [model.log_residual=true]}
  - {label: recolour, config: small-scale/cmta-handheld-short, overrides: [model.recolour=true]}
