# A quarter of the usual sample and short runs, so that two cores finish within five minutes.

DEMO_EFFECTS = --source demo/sample --scorer clip:local-dir:demo/sample/clip --mask-epochs 1

.PHONY: demo

demo: install demo/sample
	$(BIN)/primprep build compcoco --source demo/sample --regions timm:resnet18 --out demo/compositions $(ARGS)
	$(BIN)/primprep effects --task vqa $(DEMO_EFFECTS) --regions timm:resnet18 --out demo/vqa $(ARGS)
	$(BIN)/primprep effects --task tvg $(DEMO_EFFECTS) --out demo/tvg $(ARGS)
	$(BIN)/primprep audit demo/compositions
	$(BIN)/primprep report demo/vqa --source demo/sample --out demo/vqa.html
	$(BIN)/primtrain run demo/compositions --epochs 15 --episodes 8 --out demo/runs/compositions --overwrite
	$(BIN)/primtrain run demo/vqa --epochs 20 --out demo/runs/vqa --overwrite
	$(BIN)/primtrain run demo/tvg --out demo/runs/tvg --overwrite
	@echo 'The datasets are in demo/, and the runs in demo/runs/. Open demo/vqa.html in a browser.'

demo/sample: | install
	rm -rf $@.partial
	$(BIN)/primprep sample $@.partial --count 200
	mv $@.partial $@
