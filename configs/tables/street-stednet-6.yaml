title: St-EDNet's Table VI on streets
columns: [psnr_sequence, ssim_sequence, parameters]
rows:
  - {label: Ex.1 (one path), config: small-scale/dblrnet-street, overrides: [model.dual_path=false, model.bde=false, model.aff=false]}
  - {label: Ex.2 (DP), config: small-scale/dblrnet-street, overrides: [model.bde=false, model.aff=false]}
  - {label: "Ex.3 (DP, AFF)", config: small-scale/dblrnet-street, overrides: [model.bde=false]}
  - {label: "Ex.4 (DP, BDE)", config: small-scale/dblrnet-street, overrides: [model.aff=false]}
  - {label: "Ex.5 (DP, BDE, AFF)", config: small-scale/dblrnet-street}
