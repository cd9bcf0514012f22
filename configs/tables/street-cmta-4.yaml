title: CMTA's Table 4 on handheld streets
columns: [psnr, parameters]
rows:
  - {label: Ver.1, config: small-scale/cmta-handheld, overrides: [model.crife=false, model.ecitfa=false]}
  - {label: Ver.2 (CRIFE), config: small-scale/cmta-handheld, overrides: [model.ecitfa=false]}
  - {label: Ver.3 (ECITFA), config: small-scale/cmta-handheld, overrides: [model.crife=false]}
  - {label: Ver.4 (both), config: small-scale/cmta-handheld}
  - {label: Ver.4 on one frame, config: small-scale/cmta-handheld, overrides: [model.neighbours=0]}
