title: A deformable convolution in place of the dynamic filter
dataset: gopro
columns: [psnr, ssim, parameters, flops]
seeds: 2
rows:
  - {label: EDI, config: cmta/gopro, method: edi, overrides: [test.edi_threshold=auto]}
  - {label: EFNet, config: efnet/gopro}
  - {label: CMTA, config: cmta/gopro}
  - {label: CMTA trained longer, config: longer.yaml}
  - {label: Ours, config: ours.yaml}
