# Each row changes one thing in the first.
title: Our guesses in CMTA's recipe, on handheld streets
columns: [psnr, ssim]
seeds: 2
rows:
  - {label: Baseline, config: small-scale/cmta-handheld-short}
  - {label: He's starting weights, config: small-scale/cmta-handheld-short, overrides: [model.kaiming=true]}
  - {label: No flips, config: small-scale/cmta-handheld-short, overrides: [train.augment.hflip=false, train.augment.vflip=false, train.augment.transpose=false]}
  - {label: No clipping, config: small-scale/cmta-handheld-short, overrides: [train.clip_norm=null]}
  - {label: A third of the rate, config: small-scale/cmta-handheld-short, overrides: [train.lr=3e-4]}
