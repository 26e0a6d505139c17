<!--
  The Unitree G1 with 29 joints (revision 1.0).

  Frames, masses, inertias and joint ranges are Unitree's figures, with fixed parts (head, hands)
  merged into the link that carries them. Gains and torque limits are those of the Any2Track paper's code.
  Shapes are spheres and capsules, so no mesh is needed. The soles touch the ground through four
  small spheres each; the instep capsule is what the other limbs meet.
-->
<mujoco model="g1">
  <compiler angle="radian" eulerseq="XYZ"/>
  <option timestep="0.002" integrator="implicitfast" jacobian="dense"/>

  <default>
    <default class="g1">
      <joint damping="0.05" frictionloss="0.2"/>
      <geom type="capsule" condim="1" rgba="0.72 0.74 0.78 1"/>
      <default class="sole">
        <geom type="sphere" size="0.01" rgba="0.2 0.2 0.22 1"/>
      </default>
      <default class="instep">
        <geom rgba="0.2 0.2 0.22 1"/>
      </default>
      <!-- A class per drive, named by its torque limit. Armature is the rotor's inertia seen through the gears. -->
      <default class="139Nm">
        <joint armature="0.025102"/>
        <position forcerange="-139 139"/>
      </default>
      <default class="88Nm">
        <joint armature="0.010178"/>
        <position forcerange="-88 88"/>
      </default>
      <default class="50Nm">
        <joint armature="0.007219"/>
        <position forcerange="-50 50"/>
      </default>
      <default class="25Nm">
        <joint armature="0.00361"/>
        <position forcerange="-25 25"/>
      </default>
      <default class="5Nm">
        <joint armature="0.00425"/>
        <position forcerange="-5 5"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.793" childclass="g1">
      <freejoint name="root"/>
      <inertial mass="3.814" pos="0 0 -0.0760301"
        fullinertia="0.0105549 0.00931478 0.0079185 0 2.1e-06 0"/>
      <geom name="pelvis" type="sphere" size="0.07" pos="0 0 -0.078"/>
      <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027">
        <joint name="left_hip_pitch_joint" class="88Nm" axis="0 1 0" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.002741 0.047791 -0.02606"
          fullinertia="0.001811 0.0014193 0.0012812 3.68e-05 -3.44e-05 0.000171"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.030465" euler="0 -0.1749 0">
          <joint name="left_hip_roll_joint" class="139Nm" axis="1 0 0" range="-0.5236 2.9671"/>
          <inertial mass="1.52" pos="0.029812 -0.001045 -0.087934"
            fullinertia="0.0023773 0.0024123 0.0016595 -3.8e-06 -0.0003908 1.84e-05"/>
          <geom name="left_hip" size="0.06" fromto="0.02 0 -0.005 0.02 0 -0.075"/>
          <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
            <joint name="left_hip_yaw_joint" class="88Nm" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.057709 -0.010981 -0.15078"
              fullinertia="0.0057774 0.0076124 0.003149 -0.0005411 -0.0023948 -0.0007072"/>
            <geom name="left_thigh" size="0.054" fromto="-0.005 0 -0.035 -0.062 0 -0.17"/>
            <body name="left_knee_link" pos="-0.078273 0.0021489 -0.17734" euler="0 0.1749 0">
              <joint name="left_knee_joint" class="139Nm" axis="0 1 0" range="-0.087267 2.8798"/>
              <inertial mass="1.932" pos="0.005457 0.003964 -0.12074"
                fullinertia="0.011329 0.011277 0.0015168 4.82e-05 -4.49e-05 -0.0007146"/>
              <geom name="left_knee" size="0.045" fromto="0.01 0 0 0.01 0 -0.145"/>
              <geom name="left_shin" size="0.03" fromto="0.01 0 -0.19 0.01 0 -0.27"/>
              <body name="left_ankle_pitch_link" pos="0 -9.4445e-05 -0.30001">
                <joint name="left_ankle_pitch_joint" class="50Nm" axis="0 1 0" range="-0.87267 0.5236"/>
                <inertial mass="0.074" pos="-0.007269 0 0.011137"
                  fullinertia="8.4e-06 1.89e-05 1.26e-05 0 -2.9e-06 0"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.017558">
                  <joint name="left_ankle_roll_joint" class="50Nm" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.026505 0 -0.016425"
                    fullinertia="0.0002231 0.0016161 0.0016667 2e-07 8.91e-05 -1e-07"/>
                  <geom name="left_heel_outer" class="sole" pos="-0.049 0.017 -0.025"/>
                  <geom name="left_heel_inner" class="sole" pos="-0.049 -0.017 -0.025"/>
                  <geom name="left_toe_outer" class="sole" pos="0.123 0.024 -0.025"/>
                  <geom name="left_toe_inner" class="sole" pos="0.123 -0.024 -0.025"/>
                  <geom name="left_foot" class="instep" size="0.025" fromto="-0.035 0 -0.01 0.112 0 -0.01"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027">
        <joint name="right_hip_pitch_joint" class="88Nm" axis="0 1 0" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.002741 -0.047791 -0.02606"
          fullinertia="0.001811 0.0014193 0.0012812 -3.68e-05 -3.44e-05 -0.000171"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" euler="0 -0.1749 0">
          <joint name="right_hip_roll_joint" class="139Nm" axis="1 0 0" range="-2.9671 0.5236"/>
          <inertial mass="1.52" pos="0.029812 0.001045 -0.087934"
            fullinertia="0.0023773 0.0024123 0.0016595 3.8e-06 -0.0003908 -1.84e-05"/>
          <geom name="right_hip" size="0.06" fromto="0.02 0 -0.005 0.02 0 -0.075"/>
          <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
            <joint name="right_hip_yaw_joint" class="88Nm" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.057709 0.010981 -0.15078"
              fullinertia="0.0057774 0.0076124 0.003149 0.0005411 -0.0023948 0.0007072"/>
            <geom name="right_thigh" size="0.054" fromto="-0.005 0 -0.035 -0.062 0 -0.17"/>
            <body name="right_knee_link" pos="-0.078273 -0.0021489 -0.17734" euler="0 0.1749 0">
              <joint name="right_knee_joint" class="139Nm" axis="0 1 0" range="-0.087267 2.8798"/>
              <inertial mass="1.932" pos="0.005457 -0.003964 -0.12074"
                fullinertia="0.011329 0.011277 0.0015168 -4.82e-05 4.49e-05 0.0007146"/>
              <geom name="right_knee" size="0.045" fromto="0.01 0 0 0.01 0 -0.145"/>
              <geom name="right_shin" size="0.03" fromto="0.01 0 -0.19 0.01 0 -0.27"/>
              <body name="right_ankle_pitch_link" pos="0 9.4445e-05 -0.30001">
                <joint name="right_ankle_pitch_joint" class="50Nm" axis="0 1 0" range="-0.87267 0.5236"/>
                <inertial mass="0.074" pos="-0.007269 0 0.011137"
                  fullinertia="8.4e-06 1.89e-05 1.26e-05 0 -2.9e-06 0"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.017558">
                  <joint name="right_ankle_roll_joint" class="50Nm" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.026505 0 -0.016425"
                    fullinertia="0.0002231 0.0016161 0.0016667 -2e-07 8.91e-05 1e-07"/>
                  <geom name="right_heel_outer" class="sole" pos="-0.049 -0.017 -0.025"/>
                  <geom name="right_heel_inner" class="sole" pos="-0.049 0.017 -0.025"/>
                  <geom name="right_toe_outer" class="sole" pos="0.123 -0.024 -0.025"/>
                  <geom name="right_toe_inner" class="sole" pos="0.123 0.024 -0.025"/>
                  <geom name="right_foot" class="instep" size="0.025" fromto="-0.035 0 -0.01 0.112 0 -0.01"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="waist_yaw_link" pos="0 0 0">
        <joint name="waist_yaw_joint" class="88Nm" axis="0 0 1" range="-2.618 2.618"/>
        <inertial mass="0.214" pos="0.003494 0.000233 0.018034"
          fullinertia="0.00010673 0.00010422 0.0001625 2.703e-06 -7.631e-06 -2.01e-07"/>
        <body name="waist_roll_link" pos="-0.0039635 0 0.044">
          <joint name="waist_roll_joint" class="50Nm" axis="1 0 0" range="-0.52 0.52"/>
          <inertial mass="0.086" pos="0 2.3e-05 0"
            fullinertia="7.079e-06 6.339e-06 8.245e-06 0 0 0"/>
          <body name="torso_link" pos="0 0 0">
            <joint name="waist_pitch_joint" class="50Nm" axis="0 1 0" range="-0.52 0.52"/>
            <inertial mass="7.817" pos="0.00203133 0.000339727 0.184597"
              fullinertia="0.121647 0.109773 0.0275219 3.11102e-05 -0.00374282 -1.54299e-05"/>
            <geom name="torso" size="0.09" fromto="0.008 0 0.08 0.008 0 0.205"/>
            <geom name="head" type="sphere" size="0.062" pos="0.003 0 0.425"/>
            <site name="back" pos="-0.08 0 0.25"/>
            <body name="left_shoulder_pitch_link" pos="0.0039563 0.10022 0.24778" euler="0.27931 5.4949e-05 -0.00019159">
              <joint name="left_shoulder_pitch_joint" class="25Nm" axis="0 1 0" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 0.035892 -0.011628"
                fullinertia="0.0004291 0.000453 0.000423 -9.2e-06 6.4e-06 2.26e-05"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.013831" euler="-0.27925 0 0">
                <joint name="left_shoulder_roll_joint" class="25Nm" axis="1 0 0" range="-1.5882 2.2515"/>
                <inertial mass="0.643" pos="-0.000227 0.00727 -0.063243"
                  fullinertia="0.0006177 0.0006912 0.0003894 -1e-06 8.7e-06 -5.3e-06"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <joint name="left_shoulder_yaw_joint" class="25Nm" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.010773 -0.002949 -0.072009"
                    fullinertia="0.0009988 0.0010605 0.0004354 7.9e-06 0.0001412 -2.86e-05"/>
                  <geom name="left_upper_arm" size="0.035" fromto="0 0 0.05 0.003 0 -0.08"/>
                  <body name="left_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="left_elbow_joint" class="25Nm" axis="0 1 0" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.064956 0.004454 -0.010062"
                      fullinertia="0.0002891 0.0004152 0.0004197 6.53e-05 1.72e-05 -5.6e-06"/>
                    <geom name="left_forearm" size="0.035" fromto="-0.008 0 -0.01 0.125 0 -0.01"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00188791 -0.01">
                      <joint name="left_wrist_roll_joint" class="25Nm" axis="1 0 0" range="-1.972222 1.972222"/>
                      <inertial mass="0.08544498" pos="0.0171394 0.000537591 4.8864e-07"
                        fullinertia="4.82154e-05 3.7229e-05 5.48211e-05 -4.24511e-06 5.10599e-09 -1.23525e-09"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="left_wrist_pitch_joint" class="5Nm" axis="0 1 0" range="-1.61443 1.61443"/>
                        <inertial mass="0.4840496" pos="0.0229999 -0.00111685 -0.00111658"
                          fullinertia="0.000165796 0.000429541 0.000429537 -1.23121e-05 1.2317e-05 8.14177e-07"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="left_wrist_yaw_joint" class="5Nm" axis="0 0 1" range="-1.61443 1.61443"/>
                          <inertial mass="0.2545765" pos="0.0708244 0.000191745 0.00161742"
                            fullinertia="0.000150445 0.000643113 0.000560114 3.76028e-05 -2.95494e-06 3.77548e-06"/>
                          <geom name="left_hand" size="0.035" fromto="0 0 0 0.148 -0.017 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.0039563 -0.10021 0.24778" euler="-0.27931 5.4949e-05 0.00019159">
              <joint name="right_shoulder_pitch_joint" class="25Nm" axis="0 1 0" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 -0.035892 -0.011628"
                fullinertia="0.0004291 0.000453 0.000423 9.2e-06 6.4e-06 -2.26e-05"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.013831" euler="0.27925 0 0">
                <joint name="right_shoulder_roll_joint" class="25Nm" axis="1 0 0" range="-2.2515 1.5882"/>
                <inertial mass="0.643" pos="-0.000227 -0.00727 -0.063243"
                  fullinertia="0.0006177 0.0006912 0.0003894 1e-06 8.7e-06 5.3e-06"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <joint name="right_shoulder_yaw_joint" class="25Nm" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.010773 0.002949 -0.072009"
                    fullinertia="0.0009988 0.0010605 0.0004354 -7.9e-06 0.0001412 2.86e-05"/>
                  <geom name="right_upper_arm" size="0.035" fromto="0 0 0.05 0.003 0 -0.08"/>
                  <body name="right_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="right_elbow_joint" class="25Nm" axis="0 1 0" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.064956 -0.004454 -0.010062"
                      fullinertia="0.0002891 0.0004152 0.0004197 -6.53e-05 1.72e-05 5.6e-06"/>
                    <geom name="right_forearm" size="0.035" fromto="-0.008 0 -0.01 0.125 0 -0.01"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.00188791 -0.01">
                      <joint name="right_wrist_roll_joint" class="25Nm" axis="1 0 0" range="-1.972222 1.972222"/>
                      <inertial mass="0.08544498" pos="0.0171394 -0.000537591 4.8864e-07"
                        fullinertia="4.82154e-05 3.7229e-05 5.48211e-05 4.24511e-06 5.10599e-09 1.23525e-09"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="right_wrist_pitch_joint" class="5Nm" axis="0 1 0" range="-1.61443 1.61443"/>
                        <inertial mass="0.4840496" pos="0.0229999 0.00111685 -0.00111658"
                          fullinertia="0.000165796 0.000429541 0.000429537 1.23121e-05 1.2317e-05 -8.14177e-07"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="right_wrist_yaw_joint" class="5Nm" axis="0 0 1" range="-1.61443 1.61443"/>
                          <inertial mass="0.2545765" pos="0.0708244 -0.000191745 0.00161742"
                            fullinertia="0.000150445 0.000643113 0.000560114 -3.76028e-05 -2.95494e-06 -3.77548e-06"/>
                          <geom name="right_hand" size="0.035" fromto="0 0 0 0.148 0.017 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="pelvis" body2="left_hip_roll_link"/>
    <exclude body1="pelvis" body2="right_hip_roll_link"/>
    <exclude body1="left_knee_link" body2="left_ankle_roll_link"/>
    <exclude body1="right_knee_link" body2="right_ankle_roll_link"/>
    <exclude body1="left_elbow_link" body2="left_wrist_yaw_link"/>
    <exclude body1="right_elbow_link" body2="right_wrist_yaw_link"/>
  </contact>

  <actuator>
    <position name="left_hip_pitch" joint="left_hip_pitch_joint" class="88Nm" kp="100" kv="2"/>
    <position name="left_hip_roll" joint="left_hip_roll_joint" class="139Nm" kp="100" kv="2"/>
    <position name="left_hip_yaw" joint="left_hip_yaw_joint" class="88Nm" kp="100" kv="2"/>
    <position name="left_knee" joint="left_knee_joint" class="139Nm" kp="200" kv="4"/>
    <position name="left_ankle_pitch" joint="left_ankle_pitch_joint" class="50Nm" kp="80" kv="2"/>
    <position name="left_ankle_roll" joint="left_ankle_roll_joint" class="50Nm" kp="20" kv="1"/>
    <position name="right_hip_pitch" joint="right_hip_pitch_joint" class="88Nm" kp="100" kv="2"/>
    <position name="right_hip_roll" joint="right_hip_roll_joint" class="139Nm" kp="100" kv="2"/>
    <position name="right_hip_yaw" joint="right_hip_yaw_joint" class="88Nm" kp="100" kv="2"/>
    <position name="right_knee" joint="right_knee_joint" class="139Nm" kp="200" kv="4"/>
    <position name="right_ankle_pitch" joint="right_ankle_pitch_joint" class="50Nm" kp="80" kv="2"/>
    <position name="right_ankle_roll" joint="right_ankle_roll_joint" class="50Nm" kp="20" kv="1"/>
    <position name="waist_yaw" joint="waist_yaw_joint" class="88Nm" kp="300" kv="10"/>
    <position name="waist_roll" joint="waist_roll_joint" class="50Nm" kp="300" kv="10"/>
    <position name="waist_pitch" joint="waist_pitch_joint" class="50Nm" kp="300" kv="10"/>
    <position name="left_shoulder_pitch" joint="left_shoulder_pitch_joint" class="25Nm" kp="90" kv="2"/>
    <position name="left_shoulder_roll" joint="left_shoulder_roll_joint" class="25Nm" kp="60" kv="2"/>
    <position name="left_shoulder_yaw" joint="left_shoulder_yaw_joint" class="25Nm" kp="20" kv="1"/>
    <position name="left_elbow" joint="left_elbow_joint" class="25Nm" kp="60" kv="1"/>
    <position name="left_wrist_roll" joint="left_wrist_roll_joint" class="25Nm" kp="20" kv="1"/>
    <position name="left_wrist_pitch" joint="left_wrist_pitch_joint" class="5Nm" kp="20" kv="1"/>
    <position name="left_wrist_yaw" joint="left_wrist_yaw_joint" class="5Nm" kp="20" kv="1"/>
    <position name="right_shoulder_pitch" joint="right_shoulder_pitch_joint" class="25Nm" kp="90" kv="2"/>
    <position name="right_shoulder_roll" joint="right_shoulder_roll_joint" class="25Nm" kp="60" kv="2"/>
    <position name="right_shoulder_yaw" joint="right_shoulder_yaw_joint" class="25Nm" kp="20" kv="1"/>
    <position name="right_elbow" joint="right_elbow_joint" class="25Nm" kp="60" kv="1"/>
    <position name="right_wrist_roll" joint="right_wrist_roll_joint" class="25Nm" kp="20" kv="1"/>
    <position name="right_wrist_pitch" joint="right_wrist_pitch_joint" class="5Nm" kp="20" kv="1"/>
    <position name="right_wrist_yaw" joint="right_wrist_yaw_joint" class="5Nm" kp="20" kv="1"/>
  </actuator>
</mujoco>
