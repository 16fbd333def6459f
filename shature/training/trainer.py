"""The generator, its discriminators and optimizers, and one step of their training."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from shature.models.config import Config
from shature.models.discriminators import FeatureDiscriminator, PairDiscriminator
from shature.models.registry import Generator, build_generator
from shature.models.signals import Blend, Output, apply_flow, render_heatmaps
from shature.pipeline.cuda_graph import CudaGraphRunner
from shature.pipeline.tensor_tree import map_tensors
from shature.structures.pose import JOINT_COUNT
from shature.training import losses
from shature.training.batch import Batch
from shature.training.config import TrainingConfig
from shature.training.distributed import DistributedContext
from shature.training.features import FeatureNetwork
from shature.training.roi_crops import extract_roi_crops

LossTerms = dict[str, Tensor]  # unweighted scalars, named like their weights in `TrainingConfig`

_PIXEL_DISCRIMINATOR_GAIN = 4  # scales its input, since spectral normalization limits its own gain
_OPAQUE_ALPHA = 0.95  # the detail loss covers the pixels whose matte is above this
_EMA_WARMUP_STEPS = 10  # the decay at step n is at most (n + 1) / (n + this)


class _EncodedImage(NamedTuple):
    """An image as the losses and the discriminators read it."""

    image: Tensor  # (B, 3, H, W) in -1..1
    features: dict[str, Tensor]  # of `image`, by layer
    roi_features: dict[str, Tensor]  # of its 2B ROI crops; empty if `roi_perceptual` is 0


def composite_output(output: Output, background: Tensor) -> Tensor:
    """Return the (B, 3, H, W) float32 image, composited on `background` if the generator predicts a matte."""
    image = output.image.float()
    matte = output.blend.matte if output.blend else output.matte
    return image if matte is None else torch.lerp(background, image, matte.sigmoid())


class Trainer:
    def __init__(self, model_config: Config, config: TrainingConfig, context: DistributedContext) -> None:
        self.config, self.context, device = config, context, context.device
        self.feature_network = FeatureNetwork(
            config.features, contextual=config.contextual > 0, all_stages=config.all_stages
        )
        torch.manual_seed(config.seed + config.seed_offset)
        self.generator = build_generator(model_config)
        self.discriminators = self._build_discriminators()
        self._adversarial_scale = len(self.discriminators) if config.sum_discriminators else 1
        # The wrapper's update counter stays on the host. The initial weights count as its first update.
        self._ema = AveragedModel(self.generator, use_buffers=True).requires_grad_(False).eval()
        self._ema.n_averaged.fill_(1)
        self.ema_generator = cast(Generator, self._ema.module)
        self._networks = nn.ModuleDict(
            {"generator": self.generator, "ema_generator": self.ema_generator, "discriminators": self.discriminators}
        )
        for network in (self._networks, self.feature_network):
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        use_cuda_graph = device.type == "cuda" and context.process_count == 1 and config.replay_capacity > 0
        torch.backends.cudnn.benchmark = use_cuda_graph  # every step has the same shapes
        self.optimizers = {
            name: torch.optim.Adam(
                self._networks[name].parameters(),
                torch.zeros((), device=device),  # a tensor, so that a captured graph reads the current learning rate
                config.betas,
                fused=device.type != "mps",
                capturable=use_cuda_graph,
            )
            for name in ("generator", "discriminators")
        }
        self._stream = torch.cuda.Stream(device) if use_cuda_graph else None
        self._launched_terms: LossTerms | None = None
        self._update_functions: dict[bool, Callable[[Batch], LossTerms]] = {}
        for adversarial in (False, True):
            update = partial(self.update_networks, adversarial=adversarial)
            self._update_functions[adversarial] = CudaGraphRunner(update, device) if use_cuda_graph else update

    def train_step(self, batch: Batch, step_index: int) -> dict[str, float]:
        """Take a step, or wait for the one that `launch_step` began. Return the losses and `gradient_norm`."""
        terms, self._launched_terms = self._launched_terms, None
        if terms is None:
            terms = self._run_step(batch, step_index)
        elif self._stream is not None:
            self._stream.synchronize()
        return dict(zip(terms, torch.stack(list(terms.values())).tolist(), strict=True))

    def launch_step(self, batch: Batch, step_index: int) -> None:
        """Begin the next `train_step` on this trainer's own CUDA stream. Without CUDA graphs, do nothing."""
        if self._stream is not None:
            self._stream.wait_stream(torch.cuda.current_stream(self.context.device))
            with torch.cuda.stream(self._stream):
                self._launched_terms = self._run_step(batch, step_index)

    def _run_step(self, batch: Batch, step_index: int) -> LossTerms:
        """Set the learning rate, and update the networks and then the EMA."""
        config = self.config
        assert config.steps is not None
        for optimizer in self.optimizers.values():
            optimizer.param_groups[0]["lr"].fill_(config.compute_learning_rate(step_index))
        adversarial = config.adversarial > 0 and step_index >= config.adversarial_start_fraction * config.steps
        terms = self._update_functions[adversarial](batch.to(self.context.device))
        ema_decay = min(config.ema_decay, (step_index + 1) / (step_index + _EMA_WARMUP_STEPS))
        self._ema.multi_avg_fn = get_ema_multi_avg_fn(ema_decay)
        self._ema.update_parameters(self.generator)
        return terms

    def update_networks(self, batch: Batch, *, adversarial: bool) -> LossTerms:
        """Update the generator by Eq. 8, then the discriminators by Eq. 9.

        This is the function that a CUDA graph captures, so it must not synchronize with the host.
        """
        with self.context.autocast():
            output = self.generator(batch.inputs)
            # Where the loss mask is 0 the target replaces the output, so that no loss has a gradient there.
            unmasked = composite_output(output, batch.background)
            image = torch.lerp(batch.target, unmasked, batch.loss_mask)
            fake, target = self._encode_image(image, batch), self._encode_image(batch.target, batch)
            terms = {"l1": F.l1_loss(image, batch.target), **self._compute_feature_losses(fake, target)}
            if self.config.chroma:
                terms["chroma"] = losses.compute_chroma_loss(image, batch.target)
            if output.matte is not None:
                terms["matte"] = F.binary_cross_entropy_with_logits(output.matte, batch.matte, batch.loss_mask)
            if output.blend is not None:
                terms |= self._compute_blend_losses(output.blend, batch)
            if adversarial:
                self.discriminators.requires_grad_(False)
                fake = fake if output.blend is None else self._encode_image(unmasked, batch)
                terms["adversarial"] = self._adversarial_scale * losses.compute_generator_loss(
                    self._run_discriminators(fake, batch), batch.adversarial_weight
                )
        total_loss = torch.stack([getattr(self.config, name) * term for name, term in terms.items()]).sum()
        terms["gradient_norm"] = self._update_parameters("generator", total_loss)

        if adversarial:
            self.discriminators.requires_grad_(True)
            with self.context.autocast(), parametrize.cached():
                fake_logits = self._run_discriminators(map_tensors(Tensor.detach, fake), batch)
                real = target if output.blend is None else self._encode_image(batch.photo, batch)
                real_logits = self._run_discriminators(real, batch)
                terms["discriminator"] = self._adversarial_scale * losses.compute_discriminator_loss(
                    real_logits, fake_logits, batch.adversarial_weight
                )
            terms["gradient_norm"] += self._update_parameters("discriminators", terms["discriminator"])
        return {name: term.detach().float() for name, term in terms.items()}

    def _update_parameters(self, name: str, loss: Tensor) -> Tensor:
        return self.context.update_parameters(self._networks[name], self.optimizers[name], loss)

    def _encode_image(self, image: Tensor, batch: Batch) -> _EncodedImage:
        if not self.config.roi_perceptual:
            return _EncodedImage(image, self.feature_network(image), {})
        shifted_image, roi_crops = extract_roi_crops(image, batch.rois)
        return _EncodedImage(shifted_image, self.feature_network(shifted_image), self.feature_network(roi_crops))

    def _select_perceptual(self, features: dict[str, Tensor]) -> list[Tensor]:
        return [features[name] for name in self.feature_network.perceptual_layers]

    def _compute_feature_losses(self, fake: _EncodedImage, target: _EncodedImage) -> LossTerms:
        config, select, terms = self.config, self._select_perceptual, {}
        distance = losses.compute_cosine_loss if config.cosine_distance else losses.compute_perceptual_loss
        if config.perceptual:
            terms["perceptual"] = distance(select(fake.features), select(target.features))
        if config.style:
            terms["style"] = losses.compute_style_loss(select(fake.features), select(target.features))
        if config.roi_perceptual:
            terms["roi_perceptual"] = distance(select(fake.roi_features), select(target.roi_features))
        if layers := self.feature_network.contextual_layers:
            layer_losses = [
                losses.compute_contextual_loss(fake.features[name], target.features[name]) for name in layers
            ]
            terms["contextual"] = torch.stack(layer_losses).mean()
        return terms

    def _compute_blend_losses(self, blend: Blend, batch: Batch) -> LossTerms:
        terms = {}
        if blend.matte is not None:
            terms["matte"] = F.binary_cross_entropy_with_logits(blend.matte, batch.matte, batch.loss_mask)
        if self.config.detail:
            warped_image = (
                batch.inputs.image if blend.flow is None else apply_flow(batch.inputs.image, blend.flow.detach())
            )
            mask = batch.loss_mask if blend.matte is None else (batch.matte > _OPAQUE_ALPHA) * batch.loss_mask
            terms["detail"] = losses.compute_detail_loss(blend.detail_gate, warped_image, batch.target, mask)
        return terms

    def _build_discriminators(self) -> nn.ModuleList:
        """Return [D_s, D_c], or [image features], or with ROI crops [image features, ROI features, pixels]."""
        width = self.config.discriminator_width
        if self.config.discriminator == "pair":
            return nn.ModuleList([PairDiscriminator(3, width), PairDiscriminator(JOINT_COUNT, width)])
        levels = self._select_perceptual(self.feature_network(torch.zeros(1, 3, 32, 32)))
        channels = [level.shape[1] for level in levels]
        discriminators = nn.ModuleList([FeatureDiscriminator(channels, width)])
        if self.config.roi_perceptual:
            discriminators.extend([FeatureDiscriminator(channels, width), PairDiscriminator(0, width // 2)])
        return discriminators

    def _run_discriminators(self, encoded: _EncodedImage, batch: Batch) -> list[Tensor]:
        """Return a (B or 2B, 1, h, w) map of logits for each discriminator head."""
        image, discriminators = encoded.image, list(self.discriminators)
        if self.config.discriminator == "pair":
            conditions = batch.inputs.image, render_heatmaps(batch.inputs.target_pose, image.shape[2:])
            return [
                discriminator(torch.cat([image, condition], 1))
                for discriminator, condition in zip(discriminators, conditions, strict=True)
            ]
        logits = discriminators[0](self._select_perceptual(encoded.features))
        if self.config.roi_perceptual:
            logits += discriminators[1](self._select_perceptual(encoded.roi_features))
            logits.append(discriminators[2](_PIXEL_DISCRIMINATOR_GAIN * image))
        return logits

    def state_dict(self) -> dict[str, Tensor]:
        """Return all weights, and each optimizer's state as `optimizer.<network>.<parameter index>.<key>`."""
        tensors = dict(self._networks.state_dict())
        for name, optimizer in self.optimizers.items():
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{name}.{index}.{key}": value for key, value in state.items()}
        return tensors

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        weights = {key: value for key, value in tensors.items() if not key.startswith("optimizer.")}
        self._networks.load_state_dict(weights)
        for name, optimizer in self.optimizers.items():
            state, parameters = optimizer.state_dict(), optimizer.param_groups[0]["params"]
            for key, value in tensors.items():
                if key.startswith(f"optimizer.{name}."):
                    _, _, index, state_key = key.split(".")
                    # Fused Adam requires each moment to have the memory format of its parameter.
                    restored = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
                    state["state"].setdefault(int(index), {})[state_key] = restored
            optimizer.load_state_dict(state)
